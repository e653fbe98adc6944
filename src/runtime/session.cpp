#include "runtime/session.h"

#include <algorithm>

#include "onnx/experts/roll_up.h"
#include "ops/lowering/table.h"
#include "runtime/generation/text_model.h"
#include "runtime/host/host_path.h"
#include "runtime/state/cache.h"
#include "runtime/tuning/record.h"
#include "runtime/weights/identical_weights.h"
#include "runtime/weights/weight_intervals.h"

namespace weft::runtime {
namespace {

void fix_dimensions(std::vector<onnx::ValueInfo>& values, const std::map<std::string, int64_t>& sizes) {
  for (onnx::ValueInfo& value : values) {
    if (!value.shape) continue;
    for (onnx::Dimension& dim : *value.shape) {
      const auto size = sizes.find(dim.name);
      if (dim.size >= 0 || size == sizes.end()) continue;
      if (size->second < 0) fail(ErrorKind::bad_input, "the dimension {} cannot be {}", quote(dim.name), size->second);
      dim.size = size->second;
    }
  }
}

}  // namespace

struct Session::State {
  State(onnx::Model read, std::shared_ptr<Device> device, std::shared_ptr<onnx::Files> files, SessionOptions given)
      : model(std::move(read)),
        options(std::move(given)),
        entry(ops::entry_stage(model.graph)),
        inputs(model.graph.inputs),
        runner(model, std::move(device), std::move(files), options),
        host_path(model, entry) {}

  size_t output_index(const std::string& name) const {
    const std::vector<onnx::ValueInfo>& outputs = model.graph.outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].name == name) return i;
    }
    fail(ErrorKind::bad_input, "the model has no output {}; its outputs are {}", quote(name),
         join(outputs, ", ", [](const onnx::ValueInfo& info) { return quote(info.name); }));
  }

  TextModel& as_text_model() {
    if (!text_model) text_model = std::make_unique<TextModel>(model, inputs, runner, options);
    return *text_model;
  }

  bool is_text_model() {
    try {
      as_text_model();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // Shaders for guessed sizes compile while the weights load.
  Task<> warm_up() {
    VariantCache& variants = runner.variants;
    if (variants.adapts() && is_text_model()) {
      const bool is_planned = co_await text_model->warm_up();
      if (is_planned) co_return;
    }
    const std::optional<StageValues> guessed = inputs.guess(states);
    if (!guessed) co_return;
    const StageValues wide = *inputs.guess(states, 2, kMiddlingLength);
    if (variants.starts_general()) {
      const bool is_planned = co_await variants.warm_up(entry, arguments_of(wide), false, Reach::general);
      if (is_planned) co_return;
    }
    const bool is_planned = co_await variants.warm_up(entry, arguments_of(*guessed), false, Reach::own_class);
    if (is_planned) runner.background.expect(entry, wide);
  }

  std::optional<StageValues> run_on_host(const StageValues& arguments, const std::vector<Destination>& destinations) {
    if (!options.allows_host || std::ranges::any_of(destinations, is_on_gpu) || !runner.backlog.reports().empty())
      return std::nullopt;
    const std::optional<HostPath::Results> results = host_path.run(arguments_of(arguments));
    if (!results) return std::nullopt;
    StageValues values;
    for (const auto& result : *results)
      values.push_back(result.map([](const ir::HostTensor& data) { return StageValue{data, nullptr}; }));
    return values;
  }

  Task<StageValues> execute(Feeds feeds, std::vector<Destination> destinations, AbortFlag abort,
                            const Observer* observer, OuterAllocator allocate_outer = nullptr) {
    StageValues arguments = inputs.accept(std::move(feeds), runner.resources.device());
    runner.resources.stats().dispatches = 0;
    if (std::optional<StageValues> results = observer == nullptr ? run_on_host(arguments, destinations) : std::nullopt)
      co_return std::move(*results);
    Runner::Call call{&entry,   std::move(arguments), std::move(destinations), std::move(abort),
                      observer, allocate_outer};
    co_return co_await runner.run(std::move(call));
  }

  // A result that the GPU never wrote is a constant or an input, whose memory the caller must not get to change.
  Tensor hand_over(const StageValue& item, Destination destination) {
    const Tensor& tensor = item.tensor;
    if (tensor.cache) return tensor;
    if (is_on_gpu(destination)) {
      if (tensor.gpu) return {tensor.dtype, tensor.shape, tensor.gpu};
      const Buffers buffer = {runner.resources.allocate_result(tensor.byte_size())};
      std::vector<Copy> no_copies;
      transfer(runner.resources.device(), tensor, ranges_of(buffer), no_copies);
      return {tensor.dtype, tensor.shape, buffer[0]};
    }
    if (tensor.outer) return tensor;
    return tensor.host->is_shared() ? tensor.host->clone() : *tensor.host;
  }

  onnx::Model model;
  SessionOptions options;
  std::vector<onnx::State> states = onnx::find_states(model.graph);
  ops::Stage entry;
  InputTable inputs;
  // Before the runner, whose plans refer to the graphs that this holds.
  std::unique_ptr<TextModel> text_model;
  Runner runner;
  HostPath host_path;
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::~Session() = default;

Task<std::unique_ptr<Session>> Session::create(std::shared_ptr<Device> device, std::shared_ptr<onnx::Files> files,
                                               SessionOptions options) {
  check_abort(options.abort);
  onnx::Model model = co_await onnx::read_model(*files);
  check_abort(options.abort);
  if (!options.on_node_error) ops::check_operators(model);
  if (device->holds_data()) co_await merge_identical_weights(model, *files);
  onnx::roll_up_expert_loops(model);
  fix_dimensions(model.graph.inputs, options.dims);
  fix_dimensions(model.graph.outputs, options.dims);

  ops::WeightIntervals intervals = co_await read_weight_intervals(model, device->holds_data() ? files.get() : nullptr);
  auto state = std::make_unique<State>(std::move(model), std::move(device), std::move(files), std::move(options));
  state->runner.variants.set_weight_intervals(std::move(intervals));
  if (state->options.uses_tuning || state->options.adapts) co_await load_tuning(state->runner.resources.device());
  if (state->options.warm_up) {
    co_await state->warm_up();
    co_await state->runner.weights.release_other_bytes();
    co_await state->runner.variants.load_weights(state->options.abort);
    check_abort(state->options.abort);
    co_await state->runner.weights.load_rest(state->options.abort);
  }
  co_return std::unique_ptr<Session>(new Session(std::move(state)));
}

const std::vector<onnx::ValueInfo>& Session::inputs() const { return state_->model.graph.inputs; }
const std::vector<onnx::ValueInfo>& Session::outputs() const { return state_->model.graph.outputs; }
const onnx::Model& Session::model() const { return state_->model; }
Stats Session::stats() const { return state_->runner.resources.stats(); }

TextModel& Session::text_model() { return state_->as_text_model(); }

bool Session::can_improve() const { return state_->runner.background.has_work(Background::Mode::idle); }

Task<> Session::improve() {
  if (can_improve()) co_await state_->runner.background.advance(Background::Mode::idle);
}

Task<> Session::tune(AbortFlag abort) {
  while (state_->runner.background.has_work(Background::Mode::patient)) {
    check_abort(abort);
    co_await state_->runner.background.advance(Background::Mode::patient);
  }
}

Task<std::vector<Datum>> Session::run(Feeds feeds, RunOptions options) {
  std::vector<size_t> fetched;
  for (const std::string& name : options.fetches) fetched.push_back(state_->output_index(name));
  for (size_t i = 0; options.fetches.empty() && i < outputs().size(); ++i) fetched.push_back(i);
  std::vector<Destination> destinations(outputs().size(), Destination::nowhere);
  for (const size_t i : fetched)
    destinations[i] = options.keep_on_gpu.contains(outputs()[i].name) ? Destination::gpu : Destination::host;
  for (const onnx::State& state : state_->states) {
    Destination& place = destinations[state.output];
    if (place == Destination::gpu || (options.keep_state_on_gpu && place == Destination::host))
      place = Destination::next_run;
  }

  const StageValues results = co_await state_->execute(std::move(feeds), destinations, options.abort,
                                                       state_->options.observer, options.allocate_outer);
  std::vector<Datum> data;
  data.reserve(fetched.size());
  for (const size_t i : fetched)
    data.push_back(results[i].map([&](const StageValue& item) { return state_->hand_over(item, destinations[i]); }));
  for (Datum& datum : data) {
    for (Tensor& tensor : datum.items) tensor.reports = state_->runner.backlog.reports();
  }
  co_return data;
}

Task<> Session::observe(Feeds feeds, const Observer& observer) {
  std::vector<Destination> destinations(outputs().size(), Destination::nowhere);
  co_await state_->execute(std::move(feeds), std::move(destinations), nullptr, &observer);
  co_await state_->runner.resources.device().finish();
}

}  // namespace weft::runtime
