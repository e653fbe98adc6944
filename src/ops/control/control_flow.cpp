#include <algorithm>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/control/scanned_attention.h"
#include "ops/families.h"
#include "ops/lowering/lowerer.h"
#include "ops/unrolling.h"

namespace weft::ops {
namespace {

Results if_op(Node& n) {
  const onnx::Graph &then_branch = n.graph_attr("then_branch"), &else_branch = n.graph_attr("else_branch");
  const onnx::Graph& branch = n.int_of(cast(scalar_input(n, 0), DType::i32)) != 0 ? then_branch : else_branch;
  check_count("the branch's list of inputs", branch.inputs.size(), 0);
  return n.call(branch, {});
}

// Stacks what each iteration gave for one output. With no iterations, only its declaration tells the shape.
Value stack_iterations(Graph& graph, const std::vector<Value>& values, const onnx::ValueInfo& declared, int64_t axis) {
  if (!values.empty()) return stack(values, axis);
  Shape shape = {0};
  for (const onnx::Dimension& dimension : declared.shape.value_or(std::vector<onnx::Dimension>())) {
    shape.emplace_back(std::max<int64_t>(dimension.size, 0));
  }
  return move_axis(zeros(graph, declared.dtype.value_or(DType::f32), shape), 0, axis);
}

Value tensor_result(const Item& result) {
  if (result.kind != BundleKind::tensor) invalid("the body gives a sequence or nothing where a tensor is needed");
  return result.tensor();
}

Results loop(Node& n) {
  const onnx::Graph& body = n.graph_attr("body");
  std::vector<Item> arguments(std::max<size_t>(n.input_count(), 2));
  for (size_t i = 0; i < n.input_count(); ++i) arguments[i] = n.item(i);
  const size_t carried = arguments.size() - 2;
  check_count("the body's list of inputs", body.inputs.size(), arguments.size());
  if (body.outputs.size() <= carried) invalid("the body must give a condition and {} carried values", carried);
  Results results = n.repeat(body, arguments);
  for (size_t i = carried; i < results.size(); ++i) {
    results[i] = stack_iterations(n.graph(), results[i].items, body.outputs[1 + i], 0);
  }
  return results;
}

// Lowers a Scan's body once for each step. Inputs are scanned, and outputs collected, along axis 0 and forwards.
Results unroll(Node& n, std::vector<Item> states, const std::vector<Value>& scanned, int64_t steps) {
  const onnx::Graph& body = n.graph_attr("body");
  const size_t state_count = states.size();
  Results results(body.outputs.size(), Item::sequence({}));
  for (int64_t step = 0; step < steps; ++step) {
    for (const Value input : scanned) states.emplace_back(pick(input, 0, step));
    states = n.call(body, states);
    for (size_t i = state_count; i < states.size(); ++i) results[i].items.push_back(tensor_result(states[i]));
    states.resize(state_count);
  }
  std::ranges::copy(states, results.begin());
  return results;
}

// With no steps, the body is lowered once on zeros, only to learn the types and shapes of its scan outputs.
Results without_steps(Node& n, const std::vector<Item>& states, const std::vector<Value>& scanned) {
  std::vector<Item> arguments = states;
  for (const Value input : scanned)
    arguments.emplace_back(zeros(n.graph(), input.dtype(), sub_shape(input.shape(), 1, input.rank())));
  IndexChecks& checks = n.lowerer().checks();
  const size_t real_checks = checks.count();
  Results results = n.call(n.graph_attr("body"), arguments);
  checks.truncate(real_checks);
  std::ranges::copy(states, results.begin());
  for (size_t i = states.size(); i < results.size(); ++i) results[i] = insert_axis(tensor_result(results[i]), 0, 0);
  return results;
}

// How many of a Scan's `count` inputs are states.
size_t state_count(Node& n, size_t count) {
  const onnx::Graph& body = n.graph_attr("body");
  const size_t scanned = positive_attr(n, "num_scan_inputs");
  check_count("the body's list of inputs", body.inputs.size(), count);
  if (scanned > count || body.outputs.size() < count - scanned) invalid("num_scan_inputs does not fit the body");
  return count - scanned;
}

std::vector<int64_t> list_or_zeros(Node& n, std::string_view name, size_t count) {
  std::vector<int64_t> values = n.ints_attr(name);
  if (values.empty()) values.resize(count);
  check_count(name, values.size(), count);
  return values;
}

// The runtime moves each step's tensors with copies of whole words.
bool fills_words(const Item& item) {
  if (item.kind != BundleKind::tensor) return false;
  const Dim bits = item.tensor().size() * bit_width(item.tensor().dtype());
  return is_less(0, bits) && is_equal(bits % 32, 0);
}

// The final states, then each output's steps along axis 0.
Results scan_forwards(Node& n, std::vector<Item> states, const std::vector<Value>& scanned) {
  // Unrolled steps run several times faster than those that the runtime submits one by one, but compile for each
  // length.
  constexpr int64_t kMostUnrolledSteps = 256;
  if (const Results* answer = n.lowerer().scan_results()) return *answer;
  const onnx::Graph& body = n.graph_attr("body");
  const Dim& steps = scanned.front().dim(0);
  if (is_equal(steps, 0)) return without_steps(n, states, scanned);

  std::vector<Value> examples;
  for (const Item& state : states) {
    if (state.kind == BundleKind::tensor) examples.push_back(state.tensor());
  }
  for (const Value input : scanned) examples.push_back(pick(input, 0, 0));
  const std::optional<Lowerer::Formula> step =
      examples.size() == body.inputs.size() ? n.lowerer().formula_of(n.proto(), body, examples) : std::nullopt;
  const size_t state_count = states.size();
  if (step && state_count == 1 && !step->has_effects) {
    if (std::optional<Results> results = as_linear_attention(*step, examples[0], scanned)) return *results;
  }
  if (step && (!steps.is_constant() || steps.constant() > kMostUnrolledSteps) &&
      std::ranges::all_of(std::span(examples).subspan(state_count), fills_words) &&
      std::ranges::all_of(std::span(step->outputs).subspan(state_count), fills_words)) {
    states.insert(states.end(), scanned.begin(), scanned.end());
    n.lowerer().scan(n.proto(), body, std::move(states), state_count);
  }
  Results results = unroll(n, std::move(states), scanned, unrolled_count("steps", steps));
  for (Item& output : std::span(results).subspan(state_count)) output = stack(output.items, 0);
  return results;
}

Results scan_op(Node& n) {
  const onnx::Graph& body = n.graph_attr("body");
  const size_t states = state_count(n, n.input_count());
  const size_t inputs = n.input_count() - states, outputs = body.outputs.size() - states;
  const auto input_axes = list_or_zeros(n, "scan_input_axes", inputs);
  const auto inputs_backwards = list_or_zeros(n, "scan_input_directions", inputs);
  const auto output_axes = list_or_zeros(n, "scan_output_axes", outputs);
  const auto outputs_backwards = list_or_zeros(n, "scan_output_directions", outputs);
  std::vector<Item> initial;
  for (size_t i = 0; i < states; ++i) initial.push_back(n.item(i));
  std::vector<Value> scanned;
  for (size_t i = 0; i < inputs; ++i) {
    const Value input = move_axis(n.input(states + i), input_axes[i], 0);
    scanned.push_back(inputs_backwards[i] != 0 ? reversed(input, 0) : input);
    if (!is_equal(input.dim(0), scanned.front().dim(0))) invalid("the scanned inputs differ in length");
  }
  Results results = scan_forwards(n, std::move(initial), scanned);
  for (size_t i = 0; i < outputs; ++i) {
    const Value steps = results[states + i].tensor();
    results[states + i] = move_axis(outputs_backwards[i] != 0 ? reversed(steps, 0) : steps, 0, output_axes[i]);
  }
  return results;
}

// At opset 8 every input and output has a batch axis, and each row of the batch has a length of its own.
Results batched_scan(Node& n) {
  const onnx::Graph& body = n.graph_attr("body");
  const size_t count = std::max<size_t>(n.input_count(), 1) - 1, states = state_count(n, count);
  const auto backwards = list_or_zeros(n, "directions", count - states);
  const Value first = input_of_rank_at_least(n, 1 + states, 2);
  const int64_t batch = unrolled_count("rows", first.dim(0)), longest = fixed(first.dim(1));
  unrolled_count("steps", batch * longest);
  const auto lengths = n.has_input(0) ? n.ints_of(n.input(0)) : std::vector<int64_t>(batch, longest);
  check_count("sequence_lens", lengths.size(), batch);
  std::vector<std::vector<Value>> rows(body.outputs.size());
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t length = lengths[row];
    if (length < 0 || length > longest) invalid("sequence_lens holds {}; use 0 to {}", length, longest);
    std::vector<Item> initial;
    std::vector<Value> scanned;
    for (size_t i = 0; i < count; ++i) {
      const Value input = n.input(1 + i);
      if (!is_equal(input.dim(0), batch) || (i >= states && !is_equal(input.dim(1), longest))) {
        invalid("input {} differs from the others in batch size or length", 1 + i);
      }
      if (i < states) {
        initial.emplace_back(pick(input, 0, row));
      } else {
        const Value used = slice(pick(input, 0, row), 0, 0, length);
        scanned.push_back(backwards[i - states] != 0 ? reversed(used, 0) : used);
      }
    }
    const Results results = unroll(n, initial, scanned, length);
    for (size_t i = 0; i < states; ++i) rows[i].push_back(tensor_result(results[i]));
    for (size_t i = states; i < rows.size(); ++i) {
      const Value steps = stack_iterations(n.graph(), results[i].items, body.outputs[i], 0);
      rows[i].push_back(pad_axis(steps, 0, 0, longest - length, 0));
    }
  }
  Results results;
  for (size_t i = 0; i < rows.size(); ++i)
    results.emplace_back(stack_iterations(n.graph(), rows[i], body.outputs[i], 0));
  return results;
}

Results sequence_map(Node& n) {
  const onnx::Graph& body = n.graph_attr("body");
  const size_t length = n.sequence(0).size();
  check_count("the body's list of inputs", body.inputs.size(), n.input_count());
  Results results(body.outputs.size(), Item::sequence({}));
  for (size_t position = 0; position < length; ++position) {
    std::vector<Item> arguments;
    for (size_t i = 0; i < n.input_count(); ++i) {
      const bool mapped = n.item(i).kind == BundleKind::sequence || n.item(i).kind == BundleKind::handle;
      if (mapped) check_count("a later sequence", n.sequence(i).size(), length);
      arguments.emplace_back(mapped ? n.sequence(i)[position] : n.input(i));
    }
    const Results values = n.call(body, arguments);
    for (size_t i = 0; i < values.size(); ++i) results[i].items.push_back(tensor_result(values[i]));
  }
  return results;
}

constexpr Operator kOperators[] = {
    {"If", 1, if_op},
    {"Loop", 1, loop},
    {"Scan", 8, batched_scan},
    {"Scan", 9, scan_op},
    {"SequenceMap", 17, sequence_map},
};

}  // namespace

Family control_flow_operators() { return kOperators; }

}  // namespace weft::ops
