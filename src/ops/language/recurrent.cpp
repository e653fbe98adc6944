// RNN, GRU and LSTM. One matrix product gives every step's input to the gates; only the feedback is left to the loop.
#include "ir/recurrent.h"

#include <algorithm>
#include <cctype>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/language/unrolled_recurrence.h"

namespace weft::ops {
namespace {

using Kind = Activation::Kind;

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

struct NamedActivation {
  std::string_view name;
  int parameters;  // How many of alpha and beta it takes.
  Activation defaults;
};

constexpr NamedActivation kActivations[] = {
    {"relu", 0, {Kind::relu}},
    {"tanh", 0, {Kind::tanh}},
    {"sigmoid", 0, {Kind::sigmoid}},
    {"affine", 2, {Kind::affine, 1, 0}},
    {"leakyrelu", 1, {Kind::leaky_relu, 0.01F}},
    {"thresholdedrelu", 1, {Kind::thresholded_relu, 1}},
    {"scaledtanh", 2, {Kind::scaled_tanh, 1, 1}},
    {"hardsigmoid", 2, {Kind::hard_sigmoid, 0.2F, 0.5F}},
    {"elu", 1, {Kind::elu, 1}},
    {"softsign", 0, {Kind::softsign}},
    {"softplus", 0, {Kind::softplus}},
};

// Each activation that takes an alpha or a beta uses up the next one listed.
std::vector<Activation> read_activations(Node& n) {
  const std::vector<float> alphas = n.floats_attr("activation_alpha"), betas = n.floats_attr("activation_beta");
  auto alpha = alphas.begin(), beta = betas.begin();
  std::vector<Activation> activations;
  for (std::string name : n.strings_attr("activations")) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto* known = std::ranges::find(kActivations, name, &NamedActivation::name);
    if (known == std::end(kActivations)) invalid("{} is not one of ONNX's recurrent activations", quote(name));
    Activation& activation = activations.emplace_back(known->defaults);
    if (known->parameters > 0 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known->parameters > 1 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

// One for each direction.
std::vector<Recurrence> read_recurrences(Node& n, Cell cell, size_t directions) {
  Recurrence usual{.cell = cell, .clip = n.float_attr("clip", 0)};
  if (cell != Cell::plain) usual.activations[0].kind = Kind::sigmoid;
  std::vector<Recurrence> recurrences(directions, usual);
  std::vector<Activation> listed = read_activations(n);
  if (listed.empty()) return recurrences;
  // ONNX's default for RNN names two activations whatever the direction, and some files repeat it.
  if (cell == Cell::plain && listed.size() == 2) listed.resize(directions);
  const size_t each = std::max(usual.gates() - 1, 1);
  check_count("activations", listed.size(), directions * each);
  for (size_t i = 0; i < listed.size(); ++i) recurrences[i / each].activations[i % each] = listed[i];
  return recurrences;
}

// Runs both directions in one kernel, unless their activations differ.
Value run_directions(Value drive, Value weights, Value initial, Value extras, const std::vector<Recurrence>& each) {
  const auto run = drive.dtype() == DType::f64 ? unrolled_recurrence : recurrent;
  if (each.front() == each.back()) return run(drive, weights, initial, extras, each.front());
  std::vector<Value> runs;
  for (int d = 0; d < 2; ++d) {
    const auto part = [&](Value x) { return slice(x, 0, d, 1); };
    runs.push_back(run(part(drive), part(weights), part(initial), part(extras), each[d]));
  }
  return concat(runs, 0);
}

// Reverses the backward direction of [direction, time, batch, ...] within each row's length. It is its own inverse.
Value in_running_order(Value x, std::string_view direction, Value lengths) {
  if (direction == "forward") return x;
  const Value step = coordinate(x.graph(), x.shape(), 1);
  const Value mirrored = placed(lengths, 2, x.rank()) - 1 - step;
  const Value backward = coordinate(x.graph(), x.shape(), 0) >= (direction == "reverse" ? 0 : 1);
  return take_along(x, 1, select(backward, mirrored, step));
}

// W is [directions, gates * H, features] and R is [directions, gates * H, H].
Results run_layer(Node& n, Cell cell, Value w, Value r) {
  Graph& graph = n.graph();
  n.ignore_attr("output_sequence");
  const std::string direction = choice_attr(n, "direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::vector<Recurrence> recurrences = read_recurrences(n, cell, directions);
  const Recurrence& kind = recurrences.front();
  const bool batch_first = n.flag_attr("layout");
  const auto swap_layout = [&](Value value) { return batch_first ? move_axis(value, 0, 1) : value; };
  const DType real = w.dtype();
  const auto optional = [&](Input index, std::string_view what, const Shape& shape) {
    if (!n.has_input(index)) return zeros(graph, real, shape);
    check_shape(what, n.input(index), shape);
    return cast(n.input(index), real);
  };

  const Value x = swap_layout(cast(input_of_rank(n, kX, 3), real));
  const Dim &steps = x.dim(0), &batch = x.dim(1), size = n.int_attr("hidden_size", fixed(r.dim(2)));
  const int gates = kind.gates();
  check_shape("W", w, {directions, gates * size, x.dim(2)});
  check_shape("R", r, {directions, gates * size, size});
  Value lengths = as_index(graph, steps);
  if (n.has_input(kLengths)) {
    check_shape("sequence_lens", n.input(kLengths), {batch});
    n.check_range(n.input(kLengths), 0, steps, "sequence length");
    lengths = clamp(cast(n.input(kLengths), DType::i32), 0, lengths);
  }

  const Value biases = split_axis(optional(kBias, "B", {directions, 2 * gates * size}), 1, {2, gates, size});
  Value feedback_bias = pick(biases, 1, 1);
  Value extras = split_axis(optional(kPeepholes, "P", {directions, 3 * size}), 1, {3, size});
  if (cell == Cell::gru_linear_before_reset) {
    extras = slice(feedback_bias, 1, 2, 1);
    feedback_bias = pad_axis(slice(feedback_bias, 1, 0, 2), 1, 0, 1, 0);
  }
  const Value products =
      matmul(merge_axes(x, 0, 2), transpose(merge_axes(w, 0, 2))) + flattened(pick(biases, 1, 0) + feedback_bias);
  const Value drive = move_axis(reshape(products, {steps, batch, directions, gates, size}), 2, 0);

  const Shape state_shape = batch_first ? Shape{batch, directions, size} : Shape{directions, batch, size};
  std::vector<Value> starts = {swap_layout(optional(kInitialHidden, "initial_h", state_shape))};
  if (kind.is_lstm()) starts.push_back(swap_layout(optional(kInitialCell, "initial_c", state_shape)));
  const Value states =
      run_directions(in_running_order(drive, direction, lengths),
                     permute(split_axis(r, 1, {gates, size}), {0, 3, 2, 1}), stack(starts, 2), extras, recurrences);

  // As in ONNX Runtime, steps beyond a row's length are zero, and so are the last states of an empty row.
  const DType type = n.input(kX).dtype();
  const auto live = [&](Value step, Value value) {
    return cast(n.has_input(kLengths) ? select(step < placed(lengths, 2, 4), value, 0) : value, type);
  };
  const Value y = live(positions(graph, steps, 1, 4), in_running_order(pick(states, 3, 0), direction, lengths));
  Results results = {batch_first ? permute(y, {2, 1, 0, 3}) : move_axis(y, 0, 1)};
  for (int state = 0; state < kind.states(); ++state) {
    const Value last_step = broadcast(placed(lengths - 1, 2, 4), {directions, 1, batch, size});
    const Value last =
        steps == 0 ? zeros(graph, real, last_step.shape()) : take_along(pick(states, 3, state), 1, last_step);
    results.emplace_back(swap_layout(squeeze(live(as_index(graph, 0), last), 1)));
  }
  return results;
}

Results float_layer(Node& n, Cell cell) {
  return run_layer(n, cell, as_float(input_of_rank(n, kW, 3)), as_float(input_of_rank(n, kR, 3)));
}

Cell lstm_cell(Node& n) { return n.flag_attr("input_forget") ? Cell::lstm_coupled : Cell::lstm; }

Results rnn(Node& n) { return float_layer(n, Cell::plain); }

Results gru(Node& n) {
  return float_layer(n, n.flag_attr("linear_before_reset") ? Cell::gru_linear_before_reset : Cell::gru);
}

Results lstm(Node& n) { return float_layer(n, lstm_cell(n)); }

// Only the weights are quantised here. ONNX Runtime also rounds the input and each hidden state to 8 bits.
Results dynamic_quantize_lstm(Node& n) {
  const auto dequantized = [&](Input weights, size_t scale) {
    const auto parameter = [&](size_t index) {
      const Value value = cast(n.input(index), DType::f32);
      if (value.rank() > 2) invalid("input {} has rank {}; it must have rank 1 or 2", index, value.rank());
      return placed(value, 0, 3);
    };
    return (transpose(cast(input_of_rank(n, weights, 3), DType::f32)) - parameter(scale + 1)) * parameter(scale);
  };
  return run_layer(n, lstm_cell(n), dequantized(kW, 8), dequantized(kR, 10));
}

constexpr Operator kOperators[] = {
    {"DynamicQuantizeLSTM", 1, dynamic_quantize_lstm, kMicrosoft},
    {"GRU", 1, gru},
    {"LSTM", 1, lstm},
    {"RNN", 1, rnn},
};

}  // namespace

Family recurrent_operators() { return kOperators; }

}  // namespace weft::ops
