#include "c/objects.h"
#include "onnx/memory_files.h"

using namespace weft;

namespace {

WeftSession::Values describe_values(const std::vector<onnx::ValueInfo>& declared) {
  WeftSession::Values values;
  for (const onnx::ValueInfo& value : declared) {
    std::vector<int64_t>& shape = values.shapes.emplace_back();
    std::vector<const char*>& names = values.names.emplace_back();
    for (size_t axis = 0; value.shape && axis < value.shape->size(); ++axis) {
      shape.push_back(std::max<int64_t>((*value.shape)[axis].size, -1));
      names.push_back((*value.shape)[axis].name.c_str());
    }
    values.infos.push_back({value.name.c_str(), value.dtype ? static_cast<int32_t>(*value.dtype) : 0,
                            value.shape ? static_cast<int32_t>(shape.size()) : -1, shape.data(), names.data()});
  }
  return values;
}

Task<> load(WeftCall& call, WeftSession& session, WeftDevice device, WeftModel model) {
  if (!model.files) invalid("{} is not on this machine; download it first", quote(model.remote->name()));
  runtime::SessionOptions options{.dims = call.options.dims,
                                  .memory_budget = call.options.memory_budget,
                                  .fuse = call.options.fuse,
                                  .adapts = !call.is_repeatable,
                                  .abort = call.aborted,
                                  .allows_host = call.allows_host,
                                  .f16_products = call.options.f16_products,
                                  .uses_tuning = !call.is_repeatable};
  const WeftListener listener = call.listener;
  if (listener.on_progress != nullptr)
    options.on_progress = [listener](uint64_t loaded, uint64_t total) {
      listener.on_progress(listener.context, loaded, total);
    };
  if (listener.on_warning != nullptr)
    options.on_warning = [listener](const std::string& text) { listener.on_warning(listener.context, text.c_str()); };
  session.turn = device.turn;
  session.session = co_await runtime::Session::create(device.device, std::move(model.files), std::move(options));
  session.inputs = describe_values(session.session->inputs());
  session.outputs = describe_values(session.session->outputs());
}

runtime::Session& loaded(const WeftSession& session) {
  if (!session.session) fail(ErrorKind::bad_input, "the session holds no model; load one first");
  return *session.session;
}

Task<> improve(WeftCall& call, WeftSession& session, bool does_all) {
  Task<> work = does_all ? loaded(session).tune(call.aborted) : loaded(session).improve();
  co_await work;
}

Task<> run(WeftCall& call, WeftSession& session, WeftFeeds& feeds) {
  runtime::RunOptions options = call.run;
  call.run.fetches.clear();
  call.run.keep_on_gpu.clear();
  options.abort = call.aborted;
  std::vector<runtime::Datum> results = co_await loaded(session).run(feeds.take(), options);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = options.fetches.empty() ? session.session->outputs()[i].name : options.fetches[i];
    auto& output = call.outputs.emplace_back(nullptr, weft_tensor_free);
    if (results[i].kind == ir::BundleKind::none) continue;
    if (results[i].kind == ir::BundleKind::sequence)
      unsupported("the output {} is a sequence, and only tensors can be returned; leave it out of the fetches",
                  quote(name));
    runtime::Tensor& tensor = results[i].items[0];
    if (tensor.gpu && options.keep_on_gpu.contains(name)) {
      tensor.host.reset();
      tensor.new_entries.reset();
    }
    output.reset(new WeftTensor{std::move(tensor), session.turn});
  }
}

}  // namespace

void weft_device_free(WeftDevice* device) { delete device; }

const char* weft_device_name(const WeftDevice* device) { return device->device->info().name.c_str(); }

bool weft_device_is_software(const WeftDevice* device) { return device->device->info().software; }

WeftModel* weft_model_from_memory(const void* bytes, size_t size) {
  auto files = std::make_shared<onnx::MemoryFiles>();
  files->borrow("", {static_cast<const std::byte*>(bytes), size});
  return new WeftModel{.files = std::move(files), .is_in_memory = true};
}

WeftStatus weft_model_add_external_data(WeftModel* model, const char* location, const void* bytes, size_t size) {
  return c::attempt([&] {
    if (!model->is_in_memory)
      fail(ErrorKind::bad_input, "a model in a file finds its external data beside it; add none");
    static_cast<onnx::MemoryFiles&>(*model->files).borrow(location, {static_cast<const std::byte*>(bytes), size});
  });
}

void weft_model_free(WeftModel* model) { delete model; }

WeftSession* weft_session_new() { return new WeftSession; }

WeftStatus weft_session_load(WeftCall* call, WeftSession* session, const WeftDevice* device, const WeftModel* model) {
  const auto held = c::wait_for(device->turn);
  return c::perform(*call, load(*call, *session, *device, *model));
}

void weft_session_free(WeftSession* session) {
  const c::Turn turn = session != nullptr ? session->turn : nullptr;
  const auto held = c::wait_for(turn);
  delete session;
}

const WeftValueInfo* weft_session_inputs(const WeftSession* session, size_t* count) {
  *count = session->inputs.infos.size();
  return session->inputs.infos.data();
}

const WeftValueInfo* weft_session_outputs(const WeftSession* session, size_t* count) {
  *count = session->outputs.infos.size();
  return session->outputs.infos.data();
}

WeftStats weft_session_stats(const WeftSession* session) {
  const auto held = c::wait_for(session->turn);
  const runtime::Stats stats = session->session ? session->session->stats() : runtime::Stats();
  return {stats.dispatches,  stats.variants,     stats.pipelines,        stats.buffers,
          stats.bind_groups, stats.weight_bytes, stats.activation_bytes, stats.peak_bytes};
}

WeftStatus weft_session_run(WeftCall* call, WeftSession* session, WeftFeeds* feeds) {
  const auto held = c::wait_for(session->turn);
  return c::perform(*call, run(*call, *session, *feeds));
}

WeftStatus weft_session_tune(WeftCall* call, WeftSession* session) {
  const auto held = c::wait_for(session->turn);
  return c::perform(*call, improve(*call, *session, true));
}

WeftStatus weft_session_improve(WeftCall* call, WeftSession* session) {
  const auto held = c::wait_for(session->turn);
  return c::perform(*call, improve(*call, *session, false));
}

bool weft_session_can_improve(const WeftSession* session) {
  const auto held = c::wait_for(session->turn);
  return session->session && session->session->can_improve();
}
