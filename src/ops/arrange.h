#pragma once

#include "ops/node.h"

// Formulas that move elements about, shared by several families.
namespace weft::ops {

Shape sub_shape(const Shape& shape, int first, int end);
Shape joined(std::initializer_list<Shape> parts);

// A size as an int32 scalar.
Value as_index(Graph& graph, const Dim& size);
// A size as a float32 scalar.
Value as_real(Graph& graph, const Dim& size);
Value zeros(Graph& graph, DType type, const Shape& shape);

// Gives `x` the rank `rank`, with its own axes starting at `axis`, so that it broadcasts there.
Value placed(Value x, int axis, int rank);
// 0, 1, ... along one axis of a broadcast.
Value positions(Graph& graph, const Dim& count, int axis, int rank);
// The positions along every axis of `shape`.
std::vector<Value> all_positions(Graph& graph, const Shape& shape);
// The position along each axis of `shape` that a row-major offset stands for.
std::vector<Value> unravel(Value offset, const Shape& shape);
// Indices as int32, with negative ones counted from `extent`.
Value from_end(Value indices, const Dim& extent);
// The same for indices from the model's data: one that is out of range fails the run.
Value checked_from_end(Node& n, Value indices, const Dim& extent);
// Indices as int32. Those beyond 32 bits stay out of any range.
Value saturated(Value indices);

// The same tensor, with its long sizes abbreviated (ir/algebra/symbols.h).
Value with_short_sizes(Value x);
Value flattened(Value x);
Value reversed(Value x, int axis);
// Position `index` of `axis`, without that axis.
Value pick(Value x, int axis, const Dim& index);
// Repeats x along a new axis.
Value insert_axis(Value x, int axis, const Dim& count);
// Replaces `axis` by axes of the sizes `parts`.
Value split_axis(Value x, int axis, const Shape& parts);
// Joins `count` axes, from `axis` on, into one.
Value merge_axes(Value x, int axis, int count);
Value pad_axis(Value x, int axis, const Dim& before, const Dim& after, Operand fill);
// `concat`, in time that is linear in the number of parts even if each has a symbolic length.
Value concat_many(const std::vector<Value>& parts, int64_t axis);
Value stack(std::vector<Value> parts, int64_t axis);
// Consecutive pieces, whose lengths must add up to the axis.
std::vector<Value> cut(Value x, int axis, const std::vector<Dim>& lengths);

// NumPy's take and take_along_axis, but indices are clamped into range.
Value take(Value data, int axis, Value indices);
Value take_along(Value data, int axis, Value indices);
// Ties keep their order, and NaN comes first.
Value argsort_descending(Value x, int axis);

}  // namespace weft::ops
