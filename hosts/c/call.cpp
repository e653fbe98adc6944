#include <algorithm>
#include <cmath>
#include <new>

#include "c/objects.h"

namespace weft::c {
namespace {

thread_local std::string last_message;

static_assert(WEFT_BAD_INPUT == static_cast<int>(ErrorKind::bad_input) + 1 &&
              WEFT_INTERNAL == static_cast<int>(ErrorKind::internal) + 1);

Detached drive(WeftCall& call, Task<> task) {
  WeftStatus status = WEFT_OK;
  try {
    // The task lets go of what it holds before anyone hears that it has ended.
    Task<> held = std::move(task);
    co_await held;
  } catch (...) {
    status = note_failure();
    call.outputs.clear();
  }
  if (status == WEFT_ABORTED) *call.aborted = false;
  call.status = status;
  if (call.listener.on_done != nullptr) call.listener.on_done(call.listener.context, &call, status);
}

}  // namespace

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::unsupported, "out of host memory; use smaller inputs, or leave large tensors on the GPU"};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, format("internal error: {}; please report this with the model", error.what())};
  }
}

WeftStatus note_failure() {
  const Error error = current_error();
  last_message = error.what();
  return static_cast<WeftStatus>(static_cast<int>(error.kind()) + 1);
}

WeftStatus perform(WeftCall& call, Task<> task) {
  call.status = WEFT_PENDING;
  call.outputs.clear();
  drive(call, std::move(task));
  return call.status;
}

}  // namespace weft::c

const char* weft_error_message() { return weft::c::last_message.c_str(); }

WeftCall* weft_call_new(const WeftListener* listener) {
  return new WeftCall{.listener = listener != nullptr ? *listener : WeftListener{}};
}

void weft_call_free(WeftCall* call) { delete call; }

void weft_call_set(WeftCall* call, WeftOption option, double value) {
  weft::assessor::Options& options = call->options;
  const auto count = static_cast<int64_t>(std::isnan(value) ? 0 : std::clamp(value, -0x1p62, 0x1p62));
  // clang-format off
  switch (option) {
    case WEFT_MEMORY_BUDGET: options.memory_budget = count; break;
    case WEFT_F16_PRODUCTS: options.f16_products = value != 0; break;
    case WEFT_FUSE: options.fuse = value != 0; break;
    case WEFT_ALLOW_HOST: call->allows_host = value != 0; break;
    case WEFT_KEEP_STATE_ON_GPU: call->run.keep_state_on_gpu = value != 0; break;
    case WEFT_BATCH: options.batch = count; break;
    case WEFT_TOKENS: options.tokens = count; break;
    case WEFT_CONTEXT: options.context = count; break;
    case WEFT_IMAGE_SIZE: options.image_size = count; break;
    case WEFT_SECONDS: options.seconds = value; break;
    case WEFT_FREE_HOST_MEMORY: options.free_host_memory = count; break;
    case WEFT_WEIGHTLESS: options.keeps_copy = value != 0; break;
    case WEFT_REPEATABLE: call->is_repeatable = value != 0; break;
  }
  // clang-format on
}

void weft_call_fix_dimension(WeftCall* call, const char* name, int64_t size) { call->options.dims[name] = size; }

void weft_call_hint(WeftCall* call, const char* node, int64_t value) { call->options.hints[node] = value; }

void weft_call_fetch(WeftCall* call, const char* output) { call->run.fetches.emplace_back(output); }

void weft_call_keep_on_gpu(WeftCall* call, const char* output) { call->run.keep_on_gpu.emplace(output); }

void weft_call_abort(WeftCall* call) { *call->aborted = true; }

WeftTensor* weft_call_take_output(WeftCall* call, size_t index) {
  if (index >= call->outputs.size() || !call->outputs[index]) return nullptr;
  // The caller may write to a tensor on the host, so a cache gives up its twin on the GPU.
  WeftTensor& output = *call->outputs[index];
  const weft::c::Turn turn = output.turn;
  const auto held = weft::c::wait_for(turn);
  if (output.tensor.host) output = {*output.tensor.host, nullptr};
  return call->outputs[index].release();
}
