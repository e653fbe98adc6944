// Builders of the nodes that combine many elements.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/build.h"

namespace weft::ir {
namespace {

void check_arithmetic(Value x) {
  if (category(x.dtype()) == Category::encoded) invalid("{} has no arithmetic; cast it first", name(x.dtype()));
}

void check_factors(Value a, Value b, bool shapes_fit) {
  check_arithmetic(a);
  if (a.dtype() != b.dtype() || !shapes_fit) {
    invalid("{} and {} cannot be multiplied", describe(a.dtype(), a.shape()), describe(b.dtype(), b.shape()));
  }
}

// Builds a node that works along the last axis.
Value along_axis(Op op, DType type, Value x, int64_t axis, Attributes attributes) {
  check_arithmetic(x);
  const Value rows = move_axis(x, axis, -1);
  return move_axis(x.graph().add({op, type, rows.shape(), {rows.node()}, std::move(attributes)}), -1, axis);
}

Shape joined(Shape batch, const Dim& rows, const Dim& columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

}  // namespace

Value reduce(Value x, const Axes& axes, Reduction how) {
  check_arithmetic(x);
  Node node{.op = Op::reduce, .dtype = x.dtype(), .shape = x.shape(), .inputs = {x.node()}, .attributes = Reduce{how}};
  for (const int axis : axes) node.shape[x.axis(axis)] = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (node.shape[axis] != x.dim(axis)) std::get<Reduce>(node.attributes).axes.push_back(axis);
  }
  return x.graph().add(std::move(node));
}

Value reduce_mean(Value x, const Axes& axes) {
  // A half-precision float holds neither the sum nor the count.
  const Value wide = cast(x, at_least_f32(x.dtype()));
  const Value sum = reduce_sum(wide, axes);
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (sum.dim(axis) != x.dim(axis)) count = count * x.dim(axis);
  }
  return cast(sum / size_scalar(x.graph(), sum.dtype(), count), x.dtype());
}

std::pair<Value, Value> extremes(Value x) {
  expect(x.dtype() == DType::f32, "float32 to find the extremes of");
  if (x.size() == 0) return {scalar(x.graph(), x.dtype(), INFINITY), scalar(x.graph(), x.dtype(), -INFINITY)};
  const Value pair = x.graph().add({.op = Op::extremes, .dtype = x.dtype(), .shape = {2}, .inputs = {x.node()}});
  return {squeeze(slice(pair, 0, 0, 1), 0), squeeze(slice(pair, 0, 1, 1), 0)};
}

Value scan(Value x, int64_t axis, Reduction how) { return along_axis(Op::scan, x.dtype(), x, axis, how); }

Value argsort(Value x, int64_t axis) { return along_axis(Op::sort, DType::i32, x, axis, SortedRuns{1}); }

Value matmul(Value a, Value b, Accuracy accuracy) {
  check_factors(a, b, a.rank() >= 2 && b.rank() >= 2 && is_equal(a.dim(-1), b.dim(-2)));
  const auto batch_of = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const Dim depth = b.dim(-2).is_constant() ? b.dim(-2) : a.dim(-1);
  Node node{.op = Op::matmul, .dtype = a.dtype(), .shape = joined(batch, a.dim(-2), b.dim(-1)), .attributes = accuracy};
  node.inputs = {broadcast(a, joined(batch, a.dim(-2), depth)).node(),
                 broadcast(b, joined(batch, depth, b.dim(-1))).node()};
  return a.graph().add(std::move(node));
}

Value conv(Value x, Value w, const Convolution& parameters) {
  check_factors(x, w, x.rank() >= 2 && w.rank() == x.rank() && w.dim(1).hint() > 0);
  const int64_t channels = fixed(x.dim(1));
  const int64_t group_channels = fixed(w.dim(1));
  check_factors(x, w,
                channels > 0 && channels % group_channels == 0 && fixed(w.dim(0)) % (channels / group_channels) == 0);
  const auto& [strides, dilations, before, after] = parameters;
  const size_t spatial = x.rank() - 2;
  if (strides.size() != spatial || dilations.size() != spatial || before.size() != spatial || after.size() != spatial) {
    invalid("strides, dilations and pads must describe {} spatial axes", spatial);
  }
  const auto is_positive = [](int64_t step) { return step > 0; };
  if (!std::ranges::all_of(strides, is_positive) || !std::ranges::all_of(dilations, is_positive))
    invalid("strides and dilations must be positive");
  Shape shape = {x.dim(0)}, low = {0, 0}, high = {0, 0};
  for (size_t i = 0; i < spatial; ++i) {
    const Dim &length = x.shape()[i + 2], span = (w.shape()[i + 2] - 1) * dilations[i] + 1;
    const Dim room = before[i] + length + after[i] - span;
    if (room.hint() < 0)
      invalid("the kernel {} is larger than the padded input {}", describe(w.dtype(), w.shape()),
              describe(x.dtype(), x.shape()));
    shape.push_back(room / strides[i] + 1);
    // Padding that no window reaches does no harm, and spares a guard on the length's remainder.
    const Dim overhang = room / strides[i] * strides[i] + span - before[i] - length, slack = span + strides[i];
    low.push_back(before[i]);
    high.push_back(overhang.is_constant() ? larger(overhang, 0) : slack + larger(overhang - slack, 0));
  }
  shape.push_back(w.dim(0));
  const Value image = move_axis(pad(x, low, high, 0), 1, -1), filter = move_axis(move_axis(w, 1, -1), 0, -1);
  const Nodes inputs = {image.node(), filter.node()};
  return move_axis(x.graph().add({Op::conv, x.dtype(), shape, inputs, ConvWindow{strides, dilations}}), -1, 1);
}

}  // namespace weft::ir
