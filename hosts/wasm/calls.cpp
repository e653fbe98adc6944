// The npm package calls weft/weft_c.h, and these functions where JavaScript needs more: calls that report to it, models
// whose bytes it holds, and JSON in place of structs.
#include "abi.h"
#include "c/objects.h"
#include "js_block.h"
#include "js_caller.h"
#include "js_files.h"
#include "js_ranges.h"
#include "json.h"

namespace weft {

assessor::Profile c::find_profile(const std::string& wanted) { return assessor::profile_named(wanted); }

uint64_t c::free_host_memory() { return 0; }

namespace wasm {
namespace js {

// With the error's message or the result's JSON.
void WEFT_IMPORT(assessed)(int error_kind, const char* text, const void* copy, size_t copy_size);

}  // namespace js
namespace {

int error_kind(WeftStatus status) { return status == WEFT_OK ? kNoError : status - WEFT_BAD_INPUT; }

void report(size_t index, const WeftTensor& output) {
  const runtime::Tensor& tensor = output.tensor;
  if (tensor.outer) return report_block(index, tensor);
  const std::optional<ir::HostTensor>& data = tensor.host ? tensor.host : tensor.new_entries;
  WeftTensor* held = !data || tensor.cache ? new WeftTensor(output) : nullptr;
  if (tensor.cache) held->tensor.host = held->tensor.new_entries = std::nullopt;
  js::output(index, tensor.dtype, tensor.shape.data(), tensor.shape.size(), data ? data->bytes().data() : nullptr,
             data ? data->bytes().size() : 0, held, tensor.host ? 0 : tensor.mirror);
}

void end_call(void* /*context*/, WeftCall* call, WeftStatus status) {
  for (size_t i = 0; i < call->outputs.size(); ++i) {
    if (call->outputs[i]) report(i, *call->outputs[i]);
  }
  call->outputs.clear();
  js::done(error_kind(status), status == WEFT_OK ? call->json.c_str() : weft_error_message());
}

void end_assessment(void* /*context*/, WeftCall* call, WeftStatus status) {
  size_t size = 0;
  const void* copy = weft_call_weightless(call, 0, &size);
  js::assessed(error_kind(status), status == WEFT_OK ? weft_call_assessment(call) : weft_error_message(), copy, size);
}

Task<> profile(WeftCall& call, WeftSession& session, WeftFeeds& feeds) {
  call.json = to_json(co_await inspect::profile(*session.session, feeds.take())).text();
}

// Valid until the next call of this function.
const char* lend(const Json& json) {
  static std::string text;
  return (text = json.text()).c_str();
}

}  // namespace

// It ends with js::output for each result, then js::done.
WeftCall* WEFT_EXPORT(weft_js_call_new)() {
  const WeftListener listener = {
      .on_progress = [](void*, uint64_t loaded,
                        uint64_t total) { js::progress(static_cast<double>(loaded), static_cast<double>(total)); },
      .on_warning = [](void*, const char* text) { js::warning(text); },
      .on_done = end_call};
  WeftCall* call = weft_call_new(&listener);
  call->run.allocate_outer = allocate_block;
  return call;
}

// It ends with js::assessed.
WeftCall* WEFT_EXPORT(weft_js_assessment_new)() {
  const WeftListener listener = {.on_done = end_assessment};
  WeftCall* call = weft_call_new(&listener);
  call->options.make_caller = js_caller;
  return call;
}

// `id` is that of a RemoteRanges, or else of a ModelFiles.
WeftModel* WEFT_EXPORT(weft_js_model_new)(bool is_remote, uint32_t id, const char* name) {
  return is_remote ? new WeftModel{.remote = std::make_shared<JsRanges>(id, name)}
                   : new WeftModel{.files = std::make_shared<JsFiles>(id, name)};
}

// Plans for a device that JavaScript has described, and takes `info` over.
void WEFT_EXPORT(weft_js_assess_for_info)(WeftCall* call, runtime::DeviceInfo* info, const WeftModel* const* models,
                                          size_t count, const WeftFeeds* feeds) {
  const std::unique_ptr<runtime::DeviceInfo> owned(info);
  c::perform(*call, c::assess(*call, {*info}, nullptr, {models, count}, feeds));
}

void WEFT_EXPORT(weft_js_session_profile)(WeftCall* call, WeftSession* session, WeftFeeds* feeds) {
  c::perform(*call, profile(*call, *session, *feeds));
}

const char* WEFT_EXPORT(weft_js_session_values)(const WeftSession* session) {
  return lend(values_json(*session->session));
}

const char* WEFT_EXPORT(weft_js_session_stats)(const WeftSession* session) {
  return lend(to_json(weft_session_stats(session)));
}

}  // namespace wasm
}  // namespace weft
