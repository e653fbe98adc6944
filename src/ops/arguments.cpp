#include "ops/arguments.h"

#include <algorithm>

namespace weft::ops {

std::string choice_attr(Node& n, std::string_view name, std::initializer_list<const char*> options) {
  std::string value = n.string_attr(name, *options.begin());
  if (std::find(options.begin(), options.end(), value) == options.end()) {
    malformed("{} is {}; use one of {}", name, quote(value), join(options, ", "));
  }
  return value;
}

int64_t positive_attr(Node& n, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = n.int_attr(name, fallback);
  if (value < 1 || value > INT32_MAX) malformed("{} is {}; it must be a positive 32-bit number", name, value);
  return value;
}

Value optional_input(Node& n, size_t index) { return n.has_input(index) ? n.input(index) : Value(); }

Value input_of_rank(Node& n, size_t index, int rank) {
  const Value x = n.input(index);
  if (x.rank() != rank) invalid("input {} has rank {}; it must have rank {}", index, x.rank(), rank);
  return x;
}

Value input_of_rank_at_least(Node& n, size_t index, int rank) {
  const Value x = n.input(index);
  if (x.rank() < rank) invalid("input {} has rank {}; it must have rank {} or more", index, x.rank(), rank);
  return x;
}

Value scalar_input(Node& n, size_t index) {
  const Value x = n.input(index);
  if (!is_equal(x.size(), 1)) invalid("input {} has {} elements; it must have one", index, x.size().hint());
  return reshape(x, {});
}

Shape shape_input(Node& n, size_t index) {
  Shape shape = n.dims_of(n.input(index));
  for (const Dim& size : shape) {
    if (is_less(size, 0)) invalid("input {} holds the size {}; sizes cannot be negative", index, size.hint());
  }
  return shape;
}

std::vector<Dim> list_argument(Node& n, std::string_view name, size_t index, int input_since) {
  if (n.opset() >= input_since) return n.has_input(index) ? n.dims_of(n.input(index)) : std::vector<Dim>();
  const std::vector<int64_t> values = n.ints_attr(name);
  return {values.begin(), values.end()};
}

Axes distinct_axes(const std::vector<Dim>& axes, int rank) {
  Axes result;
  for (const Dim& entry : axes) {
    const int64_t given = fixed(entry);
    if (given < -rank || given >= rank) invalid("axis {} does not exist in a tensor of rank {}", given, rank);
    const int axis = static_cast<int>(given < 0 ? given + rank : given);
    if (std::ranges::count(result, axis) != 0) invalid("axis {} is listed twice; list each axis once", axis);
    result.push_back(axis);
  }
  return result;
}

Axes axes_attr(Node& n, std::string_view name, int rank) {
  const std::vector<int64_t> axes = n.ints_attr(name);
  return axes.empty() ? axis_range(0, rank) : distinct_axes({axes.begin(), axes.end()}, rank);
}

Axes axis_range(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

void check_count(std::string_view what, size_t count, size_t expected) {
  if (count != expected) invalid("{} has {} entries; it must have {}", what, count, expected);
}

void check_shape(std::string_view what, Value x, const Shape& expected) {
  if (!std::ranges::equal(x.shape(), expected, is_equal)) {
    invalid("{} is {}; it must be {}", what, describe(x.dtype(), x.shape()), describe(x.dtype(), expected));
  }
}

}  // namespace weft::ops
