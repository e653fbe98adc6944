// Builders of the nodes that move elements without computing.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/build.h"

namespace weft::ir {
namespace {

std::string show(const Shape& shape) {
  return format("[{}]", join(shape, ", ", [](const Dim& dim) { return std::to_string(dim.hint()); }));
}

View identity_view(Value x) {
  return {consecutive_axes(x.rank()), std::vector<int64_t>(x.rank(), 1), std::vector<Dim>(x.rank())};
}

void check_walk(Value x, int axis, int64_t first, int64_t last) {
  if (std::min(first, last) < 0 || std::max(first, last) >= x.dim(axis).hint()) {
    invalid("positions {} to {} lie outside axis {} of {}", first, last, axis, show(x.shape()));
  }
}

// Appends the coordinates to the node's inputs, as int32 in the given shape.
void add_coordinates(Node& node, const std::vector<Value>& coordinates, const Shape& shape) {
  expect(std::ssize(coordinates) == node.inputs[0]->rank(), "a coordinate for each axis");
  for (const Value& coordinate : coordinates) {
    if (!is_integer(coordinate.dtype())) invalid("indices are {}, but must be integers", name(coordinate.dtype()));
    node.inputs.push_back(broadcast(cast(coordinate, DType::i32), shape).node());
  }
}

}  // namespace

Axes consecutive_axes(int count, int first) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value view(Value x, Shape shape, View map) {
  return x.graph().add({Op::view, x.dtype(), std::move(shape), {x.node()}, std::move(map)});
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = shape[a.size() - b.size() + i];
    if (b[i] == 1) continue;
    if (dim != 1 && dim.hint() == b[i].hint() && is_equal(dim, b[i])) {
      if (b[i].is_constant()) dim = b[i];
    } else if (dim.hint() == 1 && is_equal(dim, 1)) {
      dim = b[i];
    } else if (!is_equal(b[i], 1) &&
               !is_equal(dim, b[i])) {  // The last question tells runtime/size_solver.h what is wrong.
      invalid("the shapes {} and {} do not broadcast together", show(a), show(b));
    }
  }
  return shape;
}

Value broadcast(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const int added = static_cast<int>(shape.size()) - x.rank();
  if (added < 0) invalid("{} does not broadcast to {}", show(x.shape()), show(shape));
  View map = identity_view(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) != 1 && x.dim(axis).hint() == shape[added + axis].hint() &&
        is_equal(x.dim(axis), shape[added + axis]))
      continue;
    if (!is_equal(x.dim(axis), 1)) invalid("{} does not broadcast to {}", show(x.shape()), show(shape));
    map.axes[axis] = -1;
  }
  map.axes.insert(map.axes.begin(), added, -1);
  map.steps.insert(map.steps.begin(), added, 0);
  return view(x, shape, std::move(map));
}

Value reshape(Value x, Shape shape) {
  if (x.shape() == shape) return x;
  if (!is_equal(x.size(), product(shape))) invalid("{} cannot be reshaped to {}", show(x.shape()), show(shape));
  return x.graph().add({.op = Op::reshape, .dtype = x.dtype(), .shape = std::move(shape), .inputs = {x.node()}});
}

Value unsqueeze(Value x, int64_t axis) {
  if (axis < -x.rank() - 1 || axis > x.rank()) invalid("{} cannot take a new axis at {}", show(x.shape()), axis);
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, std::move(shape));
}

Value squeeze(Value x, int64_t axis) {
  if (!is_equal(x.dim(axis), 1))
    invalid("axis {} of {} cannot be dropped, since its size is not 1", axis, show(x.shape()));
  Shape shape = x.shape();
  shape.erase(shape.begin() + x.axis(axis));
  return reshape(x, std::move(shape));
}

Value permute(Value x, const Axes& order) {
  View map = identity_view(x);
  Axes axes;
  for (const int axis : order) axes.push_back(x.axis(axis));
  if (!std::is_permutation(axes.begin(), axes.end(), map.axes.begin(), map.axes.end())) {
    invalid("[{}] is not an order of the axes of {}", join(order, ", "), show(x.shape()));
  }
  Shape shape;
  for (const int axis : axes) shape.push_back(x.dim(axis));
  map.axes = std::move(axes);
  return view(x, std::move(shape), std::move(map));
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Axes order = consecutive_axes(x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return permute(x, order);
}

Value transpose(Value x) { return move_axis(x, -2, -1); }

Value slice(Value x, int64_t axis, const Dim& start, const Dim& count, int64_t step) {
  const int along = x.axis(axis);
  if (count.hint() > 0) check_walk(x, along, start.hint(), (start + (count - 1) * step).hint());
  View map = identity_view(x);
  Shape shape = x.shape();
  shape[along] = count;
  map.steps[along] = step;
  map.offsets[along] = start;
  return view(x, std::move(shape), std::move(map));
}

Value windows(Value x, int64_t axis, const Dim& count, int64_t stride, const Dim& size, int64_t dilation) {
  const int along = x.axis(axis);
  if (count.hint() > 0 && size.hint() > 0)
    check_walk(x, along, 0, ((count - 1) * stride + (size - 1) * dilation).hint());
  View map = identity_view(x);
  Shape shape = x.shape();
  shape[along] = count;
  map.steps[along] = stride;
  shape.push_back(size);
  map.axes.push_back(along);
  map.steps.push_back(dilation);
  return view(x, std::move(shape), std::move(map));
}

Value pad(Value x, const Shape& before, const Shape& after, Operand fill) {
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank())
    invalid("{} needs two pads for each axis", show(x.shape()));
  const Value value = fill.value ? reshape(fill.value, {}) : scalar(x.graph(), x.dtype(), fill.number);
  if (value.dtype() != x.dtype()) invalid("the fill is {}, but the data is {}", name(value.dtype()), name(x.dtype()));
  Node node{.op = Op::pad, .dtype = x.dtype(), .attributes = Padding{Shape(x.rank())}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    node.shape.push_back(before[axis] + x.dim(axis) + after[axis]);
    // Zero counts as padding, so that one plan serves a pad that is 0 for some lengths and 1 for others.
    const auto cropped = [](const Dim& amount) { return is_less(amount, 0) ? -amount : Dim(0); };
    const Dim start = cropped(before[axis]);
    node.offsets()[axis] = before[axis] + start;
    x = slice(x, axis, start, larger(x.dim(axis) - start - cropped(after[axis]), 0));
  }
  node.inputs = {x.node(), value.node()};
  return x.graph().add(std::move(node));
}

Value concat(const std::vector<Value>& parts, int64_t axis) {
  if (parts.empty()) invalid("there is nothing to concatenate");
  const Value first = parts[0];
  const int along = first.axis(axis);
  Node node{.op = Op::concat, .dtype = first.dtype(), .shape = first.shape(), .attributes = Axis{along}};
  node.shape[along] = 0;
  for (const Value& part : parts) {
    bool fits = part.dtype() == first.dtype() && part.rank() == first.rank();
    for (int i = 0; fits && i < part.rank(); ++i) fits = i == along || is_equal(part.dim(i), first.dim(i));
    if (!fits) {
      invalid("{}{} and {}{} cannot be joined on axis {}", name(first.dtype()), show(first.shape()), name(part.dtype()),
              show(part.shape()), axis);
    }
    node.shape[along] = node.shape[along] + part.dim(along);
    node.inputs.push_back(part.node());
  }
  return first.graph().add(std::move(node));
}

Value gather(Value data, const std::vector<Value>& coordinates) {
  Node node{.op = Op::gather, .dtype = data.dtype(), .inputs = {data.node()}};
  for (const Value& coordinate : coordinates) node.shape = broadcast_shapes(node.shape, coordinate.shape());
  add_coordinates(node, coordinates, node.shape);
  return data.graph().add(std::move(node));
}

Value scatter(Value data, const std::vector<Value>& coordinates, Value updates, Reduction how) {
  if (updates.dtype() != data.dtype())
    invalid("the updates are {}, but the data is {}", name(updates.dtype()), name(data.dtype()));
  Shape shape = updates.shape();
  for (const Value& coordinate : coordinates) shape = broadcast_shapes(shape, coordinate.shape());
  Node node{.op = Op::scatter, .dtype = data.dtype(), .shape = data.shape(), .attributes = how};
  node.inputs = {data.node(), broadcast(updates, shape).node()};
  add_coordinates(node, coordinates, shape);
  return data.graph().add(std::move(node));
}

}  // namespace weft::ir
