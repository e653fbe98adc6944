#include "cpp/handles.h"

namespace weft {
namespace {

std::vector<ValueInfo> value_infos(const WeftValueInfo* (*list)(const WeftSession*, size_t*),
                                   const WeftSession* session) {
  size_t count = 0;
  const WeftValueInfo* first = list(session, &count);
  std::vector<ValueInfo> infos;
  for (const WeftValueInfo& value : std::span(first, count)) {
    ValueInfo& info = infos.emplace_back(ValueInfo{.name = value.name});
    if (value.type != 0) info.type = static_cast<DataType>(value.type);
    if (value.rank < 0) continue;
    info.shape.emplace(value.shape, value.shape + value.rank);
    info.dimensions.assign(value.dimensions, value.dimensions + value.rank);
  }
  return infos;
}

}  // namespace

Device::Device(const DeviceOptions& options) {
  WeftDevice* device = nullptr;
  cpp::check(weft_device_open(options.adapter.c_str(), options.default_limits, &device));
  state_ = std::make_shared<State>(State{{device, weft_device_free}, weft_device_name(device)});
}

const std::string& Device::name() const { return state_->name; }

bool Device::is_software() const { return weft_device_is_software(state_->handle.get()); }

const WeftDevice* cpp::Access::handle(const Device& device) { return device.state_->handle.get(); }

struct Session::State {
  State(Device on, const WeftModel* model, const SessionOptions& options) : device(std::move(on)) {
    call.set_common(options);
    call.on_progress = options.on_progress;
    call.on_warning = options.on_warning;
    weft_call_set(call.get(), WEFT_REPEATABLE, options.repeatable);
    weft_call_set(call.get(), WEFT_KEEP_STATE_ON_GPU, true);
    call.check(weft_session_load(call.get(), handle.get(), cpp::Access::handle(device), model));
  }

  Device device;
  // Its generations share it, so that `abort` reaches them.
  std::shared_ptr<cpp::Call> shared_call = std::make_shared<cpp::Call>();
  cpp::Call& call = *shared_call;
  cpp::Owned<WeftSession> handle{weft_session_new(), weft_session_free};
};

Session::Session(const Device& device, const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_unique<State>(device, cpp::open_model(model.string()).get(), options)) {}

Session Session::from_memory(const Device& device, const ModelBytes& bytes, const SessionOptions& options) {
  const cpp::Owned<WeftModel> model(weft_model_from_memory(bytes.model.data(), bytes.model.size()), weft_model_free);
  for (const auto& [location, data] : bytes.external_data)
    cpp::check(weft_model_add_external_data(model.get(), location.c_str(), data.data(), data.size()));
  return Session(std::make_unique<State>(device, model.get(), options));
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<ValueInfo> Session::inputs() const { return value_infos(weft_session_inputs, state_->handle.get()); }

std::vector<ValueInfo> Session::outputs() const { return value_infos(weft_session_outputs, state_->handle.get()); }

Stats Session::stats() const {
  const WeftStats stats = weft_session_stats(state_->handle.get());
  return {stats.dispatches,  stats.plans,        stats.pipelines,        stats.buffers,
          stats.bind_groups, stats.weight_bytes, stats.activation_bytes, stats.peak_bytes};
}

Tensors Session::run(const Tensors& inputs, const std::vector<std::string>& outputs, Location location) {
  size_t count = 0;
  const WeftValueInfo* declared = weft_session_outputs(state_->handle.get(), &count);
  if (!outputs.empty()) count = outputs.size();
  const auto name = [&](size_t i) { return outputs.empty() ? declared[i].name : outputs[i].c_str(); };

  const cpp::Owned<WeftFeeds> feeds = cpp::Access::feeds(inputs, cpp::Access::handle(state_->device));
  WeftCall* call = state_->call.get();
  for (const std::string& output : outputs) weft_call_fetch(call, output.c_str());
  for (size_t i = 0; location == Location::gpu && i < count; ++i) weft_call_keep_on_gpu(call, name(i));
  state_->call.check(weft_session_run(call, state_->handle.get(), feeds.get()));

  Tensors tensors;
  for (size_t i = 0; i < count; ++i) {
    if (WeftTensor* output = weft_call_take_output(call, i)) tensors.emplace(name(i), cpp::Access::wrap(output));
  }
  return tensors;
}

struct Generation::State {
  std::shared_ptr<cpp::Call> call;
  cpp::Owned<WeftGeneration> handle;
};

Generation Session::generate(const std::vector<std::vector<int64_t>>& prompts, const GenerateOptions& options) {
  const WeftGeneration* earlier = options.from != nullptr ? options.from->state_->handle.get() : nullptr;
  cpp::Owned<WeftGeneration> handle(weft_generation_new(state_->handle.get(), earlier), weft_generation_free);
  const auto set = [&](WeftGenerationOption option, auto value) {
    weft_generation_set(handle.get(), option, static_cast<double>(value));
  };
  for (const std::vector<int64_t>& prompt : prompts)
    weft_generation_add_prompt(handle.get(), prompt.data(), prompt.size());
  for (const int64_t token : options.stop_tokens) set(WEFT_STOP_TOKEN, token);
  set(WEFT_MAX_NEW_TOKENS, options.max_new_tokens);
  set(WEFT_TOP_K, options.top_k);
  set(WEFT_TOP_P, options.top_p);
  set(WEFT_REPETITION_PENALTY, options.repetition_penalty);
  if (options.temperature) set(WEFT_TEMPERATURE, *options.temperature);
  if (options.seed) set(WEFT_SEED, *options.seed);
  return Generation(std::make_shared<Generation::State>(Generation::State{state_->shared_call, std::move(handle)}));
}

std::vector<int64_t> Generation::next() {
  cpp::Call& call = *state_->call;
  call.check(weft_generation_next(call.get(), state_->handle.get()));
  WeftTensor* output = weft_call_take_output(call.get(), 0);
  if (output == nullptr) return {};
  const Tensor tokens = cpp::Access::wrap(output);
  const std::span<const int64_t> ids = tokens.values<const int64_t>();
  return {ids.begin(), ids.end()};
}

size_t Generation::reused_tokens() const { return weft_generation_reused_tokens(state_->handle.get()); }

void Session::tune() { state_->call.check(weft_session_tune(state_->call.get(), state_->handle.get())); }

void Session::abort() { weft_call_abort(state_->call.get()); }

}  // namespace weft
