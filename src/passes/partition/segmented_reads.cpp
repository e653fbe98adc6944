#include "passes/partition/segmented_reads.h"

#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

// Does to `source` what the steps from `tensor` to `x` do to `tensor`. With a `fill`, it pads so and casts nothing.
Value shown_alike(const Node* x, const Node* tensor, Value source, std::optional<double> fill) {
  if (x == tensor) return source;
  Nodes inputs = x->inputs;
  inputs[0] = shown_alike(inputs[0], tensor, source, fill).node();
  if (!fill) return rebuild(*x, inputs);
  if (x->op == Op::elementwise) return inputs[0];
  if (x->op == Op::pad) inputs[1] = scalar(source.graph(), source.dtype(), *fill).node();
  return rebuild(*x, inputs, source.dtype());
}

Value widened_alike(const Node* x, const Node* tensor, Value value) {
  if (x == tensor) return value;
  return cast(widened_alike(x->inputs[0], tensor, value), x->dtype);
}

}  // namespace

const Node* shown_tensor(const Node* x, const std::function<bool(const Node*)>& is_stored) {
  while (!is_stored(x) && (is_view(*x) || x->op == Op::pad || is_widening_cast(x))) x = x->inputs[0];
  return x;
}

Value read_by_segments(Value x, const Node* tensor, const std::vector<Value>& coordinates, const Limits& limits) {
  Graph& graph = x.graph();
  const auto picked = [&](Value source, std::optional<double> fill) {
    const Value shown = shown_alike(x.node(), tensor, source, fill);
    return coordinates.empty() ? shown : gather(shown, coordinates);
  };
  const int64_t size = fixed(tensor->size()), per_segment = elements_per_segment(tensor->dtype, limits);
  // A uniform start keeps the count a formula, where it might be folded into one more large table.
  const Value counted = slice(iota(graph, size + 1), 0, uniform_start(0, size), size);
  const Value positions = picked(reshape(counted, tensor->shape), -1);
  Span reach{tensor, 0, size - 1};
  bool is_padded = false;
  for (const Node* step = x.node(); step != tensor; step = step->inputs[0]) {
    is_padded |= step->op == Op::pad;
    reach = span_of_view(*step).value_or(reach);
  }

  Value result;
  for (int64_t start = reach.first / per_segment * per_segment; start <= reach.last; start += per_segment) {
    const Value segment = slice(reshape(tensor, {size}), 0, start, std::min(per_segment, size - start));
    const Value read = gather(segment, {positions - static_cast<double>(start)});
    result = result ? select(positions < static_cast<double>(start), result, read) : read;
  }
  result = widened_alike(x.node(), tensor, result);
  if (!is_padded) return result;
  return select(positions < 0, picked(broadcast(scalar(graph, tensor->dtype, 0), tensor->shape), std::nullopt), result);
}

Value with_flat_coordinate(const Node& node, const std::vector<Value>& inputs) {
  const Value data = inputs[0];
  Value position = scalar(data.graph(), DType::i32, 0), is_inside = scalar(data.graph(), DType::boolean, 1);
  for (int axis = 0; axis < data.rank(); ++axis) {
    const Value extent = size_scalar(data.graph(), DType::i32, data.dim(axis));
    const Value given = inputs[inputs.size() - data.rank() + axis], clamped = clamp(given, 0, extent - 1);
    position = position * extent + clamped;
    is_inside = is_inside & equal(given, clamped);
  }
  const Value flat = reshape(data, {data.size()});
  if (node.op == Op::gather) return gather(flat, {position});
  return reshape(scatter(flat, {select(is_inside, position, -1)}, inputs[1], node.reduction()), data.shape());
}

}  // namespace weft::passes
