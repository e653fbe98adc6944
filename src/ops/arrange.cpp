#include "ops/arrange.h"

#include <algorithm>

#include "ir/evaluate.h"

namespace weft::ops {

Shape sub_shape(const Shape& shape, int first, int end) { return {shape.begin() + first, shape.begin() + end}; }

Shape joined(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

Value as_index(Graph& graph, const Dim& size) { return size_scalar(graph, DType::i32, size); }

Value as_real(Graph& graph, const Dim& size) { return cast(as_index(graph, size), DType::f32); }

Value zeros(Graph& graph, DType type, const Shape& shape) {
  return broadcast(constant(graph, HostTensor(type, {})), shape);
}

Value placed(Value x, int axis, int rank) {
  return reshape(x, joined({Shape(axis, 1), x.shape(), Shape(rank - axis - x.rank(), 1)}));
}

Value positions(Graph& graph, const Dim& count, int axis, int rank) { return placed(iota(graph, count), axis, rank); }

std::vector<Value> all_positions(Graph& graph, const Shape& shape) {
  std::vector<Value> result;
  for (int axis = 0; axis < std::ssize(shape); ++axis) result.push_back(coordinate(graph, shape, axis));
  return result;
}

std::vector<Value> unravel(Value offset, const Shape& shape) {
  std::vector<Value> result(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Value extent = as_index(offset.graph(), shape[axis]);
    result[axis] = axis == 0 ? offset : offset % extent;
    offset = offset / extent;
  }
  return result;
}

Value from_end(Value indices, const Dim& extent) {
  if (!is_integer(indices.dtype())) invalid("the indices are {}; they must be integers", name(indices.dtype()));
  const Value index = cast(indices, DType::i32);
  return select(index < 0, index + as_index(index.graph(), extent), index);
}

Value checked_from_end(Node& n, Value indices, const Dim& extent) {
  n.check_range(indices, -extent, extent - 1);
  return from_end(indices, extent);
}

Value saturated(Value indices) {
  const DType type = indices.dtype();
  if (type == DType::i64) indices = clamp(indices, INT32_MIN, INT32_MAX);
  if (type == DType::u64 || type == DType::u32) indices = min(indices, INT32_MAX);
  return cast(indices, DType::i32);
}

Value with_short_sizes(Value x) {
  if (x.node()->op == Op::sizes) {
    std::vector<Dim> elements = x.node()->elements();
    std::ranges::transform(elements, elements.begin(), abbreviated);
    return elements == x.node()->elements() ? x
                                            : sizes(x.graph(), std::move(elements), evaluate(x.shape(), {}), x.dtype());
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (const Dim size = abbreviated(x.dim(axis)); size != x.dim(axis)) x = slice(x, axis, 0, size);
  }
  return x;
}

Value flattened(Value x) { return reshape(x, {x.size()}); }

Value reversed(Value x, int axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value pick(Value x, int axis, const Dim& index) { return squeeze(slice(x, axis, index, 1), axis); }

Value insert_axis(Value x, int axis, const Dim& count) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, count);
  return broadcast(unsqueeze(x, axis), shape);
}

Value split_axis(Value x, int axis, const Shape& parts) {
  return reshape(x, joined({sub_shape(x.shape(), 0, axis), parts, sub_shape(x.shape(), axis + 1, x.rank())}));
}

Value merge_axes(Value x, int axis, int count) {
  const Dim merged = product(sub_shape(x.shape(), axis, axis + count));
  return reshape(x, joined({sub_shape(x.shape(), 0, axis), {merged}, sub_shape(x.shape(), axis + count, x.rank())}));
}

Value pad_axis(Value x, int axis, const Dim& before, const Dim& after, Operand fill) {
  Shape befores(x.rank()), afters(x.rank());
  befores[axis] = before;
  afters[axis] = after;
  return pad(x, befores, afters, fill);
}

Value concat_many(const std::vector<Value>& parts, int64_t axis) {
  // As many as one kernel binds on most devices.
  constexpr size_t kFanIn = 15;
  const auto is_fixed = [&](Value part) { return part.dim(axis).is_constant(); };
  if (parts.size() <= kFanIn || std::ranges::all_of(parts, is_fixed)) return concat(parts, axis);
  std::vector<Value> groups;
  for (size_t first = 0; first < parts.size(); first += kFanIn) {
    const auto some = std::span(parts).subspan(first, std::min(kFanIn, parts.size() - first));
    groups.push_back(with_short_sizes(concat({some.begin(), some.end()}, axis)));
  }
  return concat_many(groups, axis);
}

Value stack(std::vector<Value> parts, int64_t axis) {
  for (Value& part : parts) part = unsqueeze(part, axis);
  return concat(parts, axis);
}

std::vector<Value> cut(Value x, int axis, const std::vector<Dim>& lengths) {
  Dim total;
  for (const Dim& length : lengths) {
    if (is_less(length, 0)) invalid("a piece has the length {}; lengths cannot be negative", length.hint());
    total = abbreviated(total + length);
  }
  if (!is_equal(total, x.dim(axis))) {
    invalid("the pieces add up to {}; they must cover the {} elements of axis {}", total.hint(), x.dim(axis).hint(),
            axis);
  }
  std::vector<Value> pieces;
  Dim start;
  for (const Dim& length : lengths) {
    pieces.push_back(slice(x, axis, start, length));
    start = abbreviated(start + length);
  }
  return pieces;
}

Value take(Value data, int axis, Value indices) {
  const int rank = data.rank() - 1 + indices.rank();
  std::vector<Value> where;
  for (int a = 0; a < data.rank(); ++a) {
    where.push_back(a == axis ? placed(indices, axis, rank)
                              : positions(data.graph(), data.dim(a), a < axis ? a : a - 1 + indices.rank(), rank));
  }
  return gather(data, where);
}

Value take_along(Value data, int axis, Value indices) {
  std::vector<Value> where = all_positions(data.graph(), indices.shape());
  where[axis] = indices;
  return gather(data, where);
}

Value argsort_descending(Value x, int axis) {
  return as_index(x.graph(), x.dim(axis) - 1) - reversed(argsort(reversed(x, axis), axis), axis);
}

}  // namespace weft::ops
