// What the npm package asks of the core. JavaScript makes a Call, fills in its arguments, starts it with one of the
// weft_start functions, and frees it once js::done has been called.
#include "abi.h"
#include "js_block.h"
#include "js_device.h"
#include "js_files.h"
#include "json.h"
#include "taken_feeds.h"

namespace weft::wasm {

using namespace runtime;

// A session's slot exists before the session, so that a load has no pointer to return.
using SessionHandle = std::unique_ptr<Session>;

struct Call {
  std::shared_ptr<std::atomic<bool>> aborted = std::make_shared<std::atomic<bool>>(false);
  SessionOptions session_options;
  TakenFeeds* feeds = nullptr;
  RunOptions run_options;
};

namespace {

Detached start(Task<std::string> task) {
  try {
    const std::string result = co_await task;
    js::done(kNoError, result.c_str());
  } catch (...) {
    const Error error = current_error();
    js::done(static_cast<int>(error.kind()), error.what());
  }
}

void report(size_t index, const Tensor& tensor, bool on_gpu) {
  if (tensor.outer) return report_block(index, tensor);
  const std::optional<ir::HostTensor>& data = tensor.host ? tensor.host : tensor.new_entries;
  Tensor* held = on_gpu || tensor.owned_entries ? new Tensor(tensor) : nullptr;
  if (tensor.owned_entries) held->host = held->new_entries = std::nullopt;
  js::output(index, tensor.dtype, tensor.shape.data(), tensor.shape.size(), on_gpu ? nullptr : data->bytes().data(),
             on_gpu ? 0 : data->bytes().size(), held, tensor.host ? 0 : tensor.mirror);
}

Task<std::string> create(Call* call, SessionHandle* session, DeviceHandle device, std::shared_ptr<JsFiles> files) {
  SessionOptions& options = call->session_options;
  options.abort = call->aborted;
  options.on_warning = [](const std::string& text) { js::warning(text.c_str()); };
  options.on_progress = [](uint64_t loaded, uint64_t total) {
    js::progress(static_cast<double>(loaded), static_cast<double>(total));
  };
  *session = co_await Session::create(std::move(device), std::move(files), std::move(options));
  co_return format(R"({{"inputs":{},"outputs":{}}})", to_json((*session)->inputs()), to_json((*session)->outputs()));
}

Task<std::string> run(Call* call, Session* session) {
  const RunOptions& options = call->run_options;
  call->run_options.abort = call->aborted;
  call->run_options.allocate_outer = allocate_block;
  const std::vector<Datum> outputs = co_await session->run(call->feeds->give(), options);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = options.fetches.empty() ? session->outputs()[i].name : options.fetches[i];
    if (outputs[i].kind == ir::BundleKind::none) continue;
    if (outputs[i].kind == ir::BundleKind::sequence) {
      unsupported("output {} is a sequence, and JavaScript gets only tensors; leave it out of the fetches",
                  quote(name));
    }
    const Tensor& tensor = outputs[i].tensor();
    report(i, tensor, tensor.gpu && ((!tensor.host && !tensor.new_entries) || options.keep_on_gpu.contains(name)));
  }
  co_return "";
}

Task<std::string> profile(Call* call, Session* session) {
  co_return to_json(co_await session->profile(call->feeds->give()));
}

Task<std::string> read_back(Tensor tensor) {
  if (tensor.host || tensor.byte_size() < OuterBlock::kLeastBytes) {
    report(0, co_await download(std::move(tensor)), false);
    co_return "";
  }
  Tensor result(tensor.dtype, tensor.shape, nullptr);
  result.outer = allocate_block(tensor.byte_size());
  co_await download_into(*result.outer, std::move(tensor));
  report(0, result, false);
  co_return "";
}

}  // namespace

Call* WEFT_EXPORT(weft_call_new)() { return new Call; }

void WEFT_EXPORT(weft_call_free)(Call* call) { delete call; }

void WEFT_EXPORT(weft_call_abort)(Call* call) { *call->aborted = true; }

void WEFT_EXPORT(weft_call_fix_dimension)(Call* call, const char* name, double size) {
  call->session_options.dims[name] = static_cast<int64_t>(size);
}

// A negative `zero_kernel` means none.
void WEFT_EXPORT(weft_call_set_options)(Call* call, double memory_budget, bool fuse, int zero_kernel) {
  call->session_options.memory_budget = static_cast<uint64_t>(memory_budget);
  call->session_options.fuse = fuse;
  if (zero_kernel >= 0) call->session_options.zero_kernel = zero_kernel;
}

void WEFT_EXPORT(weft_call_allow_host)(Call* call) { call->session_options.allows_host = true; }

void WEFT_EXPORT(weft_call_set_tuning)(Call* call, bool f16_products, const char* tile_table) {
  call->session_options.f16_products = f16_products;
  call->session_options.tile_table = tile_table;
}

// They must outlive the call.
void WEFT_EXPORT(weft_call_set_feeds)(Call* call, TakenFeeds* feeds) { call->feeds = feeds; }

void WEFT_EXPORT(weft_call_fetch)(Call* call, const char* name) { call->run_options.fetches.emplace_back(name); }

void WEFT_EXPORT(weft_call_keep_on_gpu)(Call* call, const char* name) { call->run_options.keep_on_gpu.emplace(name); }

void WEFT_EXPORT(weft_start_create)(Call* call, SessionHandle* session, const DeviceHandle* device, uint32_t files,
                                    const char* name) {
  start(create(call, session, *device, std::make_shared<JsFiles>(files, name)));
}

void WEFT_EXPORT(weft_start_run)(Call* call, const SessionHandle* session) { start(run(call, session->get())); }

void WEFT_EXPORT(weft_start_profile)(Call* call, const SessionHandle* session) { start(profile(call, session->get())); }

void WEFT_EXPORT(weft_start_download)(const Tensor* tensor) { start(read_back(*tensor)); }

SessionHandle* WEFT_EXPORT(weft_session_new)() { return new SessionHandle; }

void WEFT_EXPORT(weft_session_free)(SessionHandle* session) { delete session; }

// Valid until the next call of this function.
const char* WEFT_EXPORT(weft_session_stats)(const SessionHandle* session) {
  static std::string text;
  text = to_json((*session)->stats());
  return text.c_str();
}

}  // namespace weft::wasm
