#include "runtime/generation/text_model.h"

#include <algorithm>
#include <cfloat>
#include <cstring>

#include "base/math.h"
#include "ops/operator.h"
#include "passes/layout/caches.h"
#include "plan/memory.h"
#include "runtime/state/cache.h"

namespace weft::runtime {
namespace {

constexpr int64_t kSomeTokens = 2;
// The guess for a general plan. Most calls have one row, and a size of 1 would be a constant.
constexpr int64_t kGeneralRows = 2;

// A tensor whose elements depend only on their place in a row.
Tensor by_column(const onnx::ValueInfo& input, ir::Extents shape, int64_t first, int64_t step) {
  ir::HostTensor tensor(*input.dtype, std::move(shape));
  const int64_t columns = tensor.shape().empty() ? 1 : tensor.shape().back();
  const int64_t period = std::min(step == 0 ? 1 : columns, tensor.size());
  for (int64_t i = 0; i < period; ++i) tensor.set_integer(i, first + i * step);
  // A mask is as long as the context, and is made for every token.
  const std::span<std::byte> bytes = tensor.bytes();
  for (size_t done = ir::byte_size(tensor.dtype(), period); done < bytes.size(); done *= 2)
    std::memcpy(bytes.data() + done, bytes.data(), std::min(done, bytes.size() - done));
  return tensor;
}

// The declared shape, with [rows, columns] for its last free axes and 1 for any others.
ir::Extents shape_for(const onnx::ValueInfo& input, int64_t rows, int64_t columns) {
  ir::Extents shape;
  for (const onnx::Dimension& dim : *input.shape) {
    const size_t from_end = input.shape->size() - shape.size();
    shape.push_back(dim.size >= 0 ? dim.size : from_end == 1 ? columns : from_end == 2 ? rows : 1);
  }
  return shape;
}

bool is_length(const onnx::State& state, const onnx::ValueInfo& input, size_t axis) {
  return (state.grows || state.window > 0) && axis + 2 == input.shape->size();
}

}  // namespace

TextModel::TextModel(onnx::Model& model, const InputTable& inputs, Runner& runner, const SessionOptions& options)
    : model_(model), inputs_(inputs), runner_(runner), memory_budget_(options.memory_budget) {
  // Exporters agree on these names.
  static const std::map<std::string_view, Role> kRoles = {{"input_ids", Role::tokens},
                                                          {"attention_mask", Role::mask},
                                                          {"position_ids", Role::positions},
                                                          {"cache_position", Role::positions},
                                                          {"token_type_ids", Role::zeros},
                                                          {"use_cache_branch", Role::has_past},
                                                          {"logits_to_keep", Role::logits_to_keep},
                                                          {"num_logits_to_keep", Role::logits_to_keep}};
  const onnx::Graph& graph = model.graph;
  for (const onnx::ValueInfo& input : graph.inputs) {
    const bool is_state = std::ranges::count(states_, roles_.size(), &onnx::State::input) > 0;
    const auto role = kRoles.find(input.name);
    if (!input.dtype || !input.shape || input.kind != ir::BundleKind::tensor ||
        (!is_state && ir::bit_width(*input.dtype) < 8) || (!is_state && role == kRoles.end()) ||
        (!is_state && role->second == Role::mask && input.shape->size() != 2))
      unsupported("generation cannot fill the input {}; call the model step by step with run", quote(input.name));
    roles_.push_back(is_state ? Role::state : role->second);
  }
  token_input_ = static_cast<size_t>(std::ranges::find(roles_, Role::tokens) - roles_.begin());
  logits_output_ =
      static_cast<size_t>(std::ranges::find(graph.outputs, "logits", &onnx::ValueInfo::name) - graph.outputs.begin());
  if (token_input_ == roles_.size() || logits_output_ == graph.outputs.size() || states_.empty())
    unsupported("generation needs a decoder with input_ids, logits and a cache; export the model with its past");
  solve_state_sizes();
}

void TextModel::solve_state_sizes() {
  constexpr int64_t kFirstGuess = 64;
  for (const onnx::State& state : states_) {
    const onnx::ValueInfo& input = model_.graph.inputs[state.input];
    for (size_t axis = 1; axis < input.shape->size(); ++axis) {
      if ((*input.shape)[axis].size < 0 && !is_length(state, input, axis))
        state_sizes_[dim_name(input, axis)] = kFirstGuess;
    }
  }
  if (state_sizes_.empty()) return;
  const StageValue tokens{ir::HostTensor(token_type(), {1, kSomeTokens}), nullptr};
  SolvedSizes solved = solve_sizes(model_, state_sizes_,
                                   [&](const Sizes& sizes) { return arguments({kSomeTokens, {}}, tokens, sizes); });
  if (!solved.in_doubt.empty()) {
    unsupported("the size of the cache's dimension {} cannot be worked out; fix it when the session is made",
                quote(solved.in_doubt[0]));
  }
  state_sizes_ = std::move(solved.sizes);
}

ir::Extents TextModel::state_shape(const onnx::State& state, int64_t rows, int64_t length, const Sizes& sizes) const {
  const onnx::ValueInfo& input = model_.graph.inputs[state.input];
  ir::Extents shape;
  for (const onnx::Dimension& dim : *input.shape) {
    const size_t axis = shape.size();
    shape.push_back(dim.size >= 0                   ? dim.size
                    : is_length(state, input, axis) ? (state.grows ? length : state.window)
                    : axis == 0                     ? rows
                                                    : sizes.at(dim_name(input, axis)));
  }
  return shape;
}

StageValues TextModel::arguments(Context context, const StageValue& tokens, const Sizes& sizes) const {
  const int64_t rows = tokens.tensor.shape[0], count = tokens.tensor.shape[1], past = context.length;
  StageValues values(roles_.size());
  const auto feed = [&](size_t input, Tensor tensor) {
    values[input] = inputs_.accept(input, std::move(tensor), runner_.resources.device());
  };
  for (size_t i = 0; i < roles_.size(); ++i) {
    const onnx::ValueInfo& input = model_.graph.inputs[i];
    const auto fill = [&](int64_t columns, int64_t first, int64_t step) {
      feed(i, by_column(input, shape_for(input, rows, columns), first, step));
    };
    // clang-format off
    switch (roles_[i]) {
      case Role::tokens: feed(i, tokens.tensor); break;
      case Role::mask: fill(past + count, 1, 0); break;
      case Role::positions: fill(count, past, 1); break;
      case Role::zeros: fill(count, 0, 0); break;
      case Role::has_past: fill(1, past > 0 ? 1 : 0, 0); break;
      case Role::logits_to_keep: fill(1, 1, 0); break;
      case Role::state: break;
    }
    // clang-format on
  }
  for (size_t i = 0; i < states_.size(); ++i) {
    const onnx::ValueInfo& input = model_.graph.inputs[states_[i].input];
    feed(states_[i].input, context.states.empty()
                               ? ir::HostTensor(*input.dtype, state_shape(states_[i], rows, past, sizes))
                               : std::move(context.states[i]));
  }
  values[token_input_].items[0].bounds = tokens.bounds;
  return values;
}

std::optional<StageValues> TextModel::guess(int64_t rows, int64_t tokens, int64_t past) const {
  try {
    return arguments({past, {}}, {ir::HostTensor(token_type(), {rows, tokens}), nullptr}, state_sizes_);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Task<bool> TextModel::plan_for_guess(const ops::Stage& entry, int64_t rows, int64_t tokens, int64_t past, Reach reach) {
  const std::optional<StageValues> call = guess(rows, tokens, past);
  if (!call) co_return false;
  co_return co_await runner_.variants.warm_up(entry, arguments_of(*call), true, reach);
}

void TextModel::expect_prompts(const ops::Stage& entry) {
  for (const int64_t past : {int64_t{0}, kSomeTokens}) {
    if (const std::optional<StageValues> call = guess(kGeneralRows, kMiddlingLength, past))
      runner_.background.expect(entry, *call);
  }
}

Task<bool> TextModel::warm_up() {
  bool is_general = runner_.variants.starts_general();
  if (is_general) is_general = co_await plan_for_guess(entry_, kGeneralRows, kMiddlingLength, 0, Reach::general);
  if (!is_general) {
    const bool takes_prompt = co_await plan_for_guess(entry_, 1, kMiddlingLength, 0, Reach::provisional);
    if (!takes_prompt) co_return false;
  }
  const bool takes_token = co_await plan_for_guess(entry_, 1, 1, kSomeTokens, Reach::own_class);
  if (!takes_token) co_return true;
  if (is_general) {
    co_await plan_for_guess(entry_, kGeneralRows, kMiddlingLength, kSomeTokens, Reach::general);
    // A page is often idle while its visitor types the first prompt.
    prompt_entry();
  } else {
    expect_prompts(entry_);
  }
  co_return true;
}

std::optional<Context> TextModel::shortened(Context context, int64_t length) const {
  if (length == context.length) return context;
  if (!std::ranges::all_of(states_, &onnx::State::grows)) return std::nullopt;
  for (Tensor& state : context.states) {
    if (!state.cache || length_of(state) != context.length) return std::nullopt;
    state.shape.end()[-2] = length;
  }
  return Context{length, std::move(context.states)};
}

onnx::Node TextModel::own_node(const char* type, std::vector<std::string> inputs, std::vector<std::string> outputs) {
  const auto number = static_cast<uint32_t>(model_.node_labels.size());
  model_.node_labels.emplace_back(type);
  return {type, type, std::string(ops::kOwnDomain), 1, number, std::move(inputs), std::move(outputs)};
}

// The model with the last token's logits alone.
const ops::Stage& TextModel::prompt_entry() {
  const auto& shape = model_.graph.outputs[logits_output_].shape;
  if (shape && (shape->size() == 2 || (shape->size() == 3 && (*shape)[1].size == 1))) return entry_;
  const auto [found, is_new] = graphs_.try_emplace("prompt");
  auto& [graph, entry] = found->second;
  if (!is_new) return entry;
  graph = model_.graph;
  graph.outputs[logits_output_].name = "weft.last_logits";
  graph.nodes.push_back(own_node("LastLogits", {"logits"}, {"weft.last_logits"}));
  entry = ops::entry_stage(graph);
  expect_prompts(entry);
  return entry;
}

const ops::Stage& TextModel::sampler_entry(const Sampling& sampling) {
  const std::string mode = sampling.actual_temperature() == 0 ? "greedy" : sampling.filters() ? "filtered" : "whole";
  const auto [found, is_new] = graphs_.try_emplace(sampling.penalizes() ? mode + " with a penalty" : mode);
  auto& [graph, entry] = found->second;
  if (!is_new) return entry;
  std::vector<std::string> inputs = {"logits", "settings", "keys"}, outputs = {"tokens"};
  if (sampling.penalizes()) {
    inputs.emplace_back("history");
    outputs.emplace_back("longer_history");
  }
  for (const std::string& name : inputs) graph.inputs.push_back({name});
  for (const std::string& name : outputs) graph.outputs.push_back({name});
  graph.nodes.push_back(own_node("Sample", std::move(inputs), std::move(outputs)));
  graph.nodes[0].attributes = {{"mode", mode}, {"to", static_cast<int64_t>(token_type())}};
  return entry = ops::entry_stage(graph);
}

void TextModel::check_budget(const Context& context, int64_t rows, int64_t length) const {
  if (memory_budget_ == 0) return;
  const Stats& stats = runner_.resources.stats();
  uint64_t needed = stats.weight_bytes + stats.activation_bytes, moving = 0, largest = 0;
  const int64_t room = round_up(length, passes::kCacheStep), old_room = round_up(context.length, passes::kCacheStep);
  for (size_t i = 0; i < states_.size(); ++i) {
    const onnx::State& state = states_[i];
    const auto bytes = [&](int64_t entries) {
      return ir::byte_size(*model_.graph.inputs[state.input].dtype,
                           ir::element_count(state_shape(state, rows, entries, state_sizes_)));
    };
    // Pending steps share a cache, and each has any other state to itself.
    const bool is_cache = state.grows && (context.states.empty() || context.states[i].cache);
    needed += is_cache ? bytes(room) : (kMostPending + 1) * plan::with_room_to_grow(bytes(length));
    if (!is_cache || room == old_room) continue;
    // A cache that moves is held twice for a moment.
    moving += bytes(old_room);
    largest = std::max(largest, bytes(room));
  }
  needed += std::min(moving, Cache::kMostBytesHeldTwice + largest);
  if (needed > memory_budget_) {
    unsupported(
        "a context of {} tokens needs {} with its cache, over the memory budget of {}; raise that, or use fewer",
        length, format_bytes(needed), format_bytes(memory_budget_));
  }
}

// Adds the sampler's results to the model's.
Task<> TextModel::sample(const Draw& draw, Executor& executor, StageValues& results) {
  static const auto kFixedVector = std::make_shared<const ops::Provenance>(ops::Provenance{{""}});
  const Sampling& how = draw.sampling;
  const std::vector<double> settings = {how.actual_temperature(),
                                        how.top_k > 0 ? static_cast<double>(how.top_k) : FLT_MAX, how.top_p,
                                        how.repetition_penalty};
  const StageValue logits = results[logits_output_].tensor();
  StageValues given = {logits, StageValue{ir::HostTensor::from_reals(ir::DType::f32, {4}, settings), kFixedVector},
                       StageValue{ir::HostTensor::from_integers(ir::DType::u32, {std::ssize(draw.keys)}, draw.keys)}};
  if (how.penalizes()) given.emplace_back(StageValue{draw.history});
  const std::vector<Destination> destinations(how.penalizes() ? 2 : 1, Destination::next_run);
  StageValues drawn = co_await executor.run_graph(sampler_entry(how), std::move(given), destinations);
  // These let the host prove that the next step's lookup is in range.
  drawn[0].items[0].bounds = ir::Interval{0, static_cast<double>(logits.tensor.shape.back() - 1)};
  results.insert(results.end(), drawn.begin(), drawn.end());
}

Task<TextModel::Step> TextModel::step(Context context, StageValue tokens, std::optional<Draw> draw, AbortFlag abort) {
  const int64_t rows = tokens.tensor.shape[0], count = tokens.tensor.shape[1];
  const size_t outputs = model_.graph.outputs.size();
  Step step{{context.length + count, {}}};
  check_budget(context, rows, step.context.length);
  const ops::Stage& entry = count == 1 ? entry_ : prompt_entry();
  // A general plan finds nearly all its shaders compiled, for the model with all its logits.
  const int64_t past = context.length > 0 ? kSomeTokens : 0;
  if (&entry != &entry_ && runner_.variants.starts_general() && guessed_pasts_.insert(past).second)
    co_await plan_for_guess(entry, kGeneralRows, kMiddlingLength, past, Reach::general);
  Runner::Call call{&entry, arguments(std::move(context), tokens, state_sizes_),
                    std::vector(outputs, Destination::nowhere), std::move(abort)};
  for (const onnx::State& state : states_) call.destinations[state.output] = Destination::next_run;
  if (draw) {
    call.destinations[logits_output_] = Destination::next_run;
    call.sequel = std::bind_front(&TextModel::sample, this, std::cref(*draw));
  }
  const StageValues results = co_await runner_.run(std::move(call));

  step.context.states.reserve(states_.size());
  for (const onnx::State& state : states_) step.context.states.push_back(results[state.output].tensor().tensor);
  if (draw) step.tokens = results[outputs].tensor();
  if (draw && draw->sampling.penalizes()) step.history = results[outputs + 1].tensor().tensor;
  step.tokens.tensor.reports = runner_.backlog.reports();
  co_return step;
}

}  // namespace weft::runtime
