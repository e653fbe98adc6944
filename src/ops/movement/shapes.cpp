// Operators that report or change a tensor's shape, or join and split tensors.
#include <algorithm>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"

namespace weft::ops {
namespace {

Results identity(Node& n) {
  if (n.input_count() != 1) malformed("it has {} inputs, and takes one", n.input_count());
  return {n.item(0)};
}

Value shape_of(Node& n) {
  const Value x = n.input(0);
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()); };
  const int64_t start = bound(n.int_attr("start", 0));
  const int64_t end = std::max(start, bound(n.int_attr("end", x.rank())));
  return sizes(n.graph(), sub_shape(x.shape(), start, end), {end - start});
}

Value size_of(Node& n) { return size_scalar(n.graph(), DType::i64, n.input(0).size()); }

// The size that completes `known` to as many elements as `whole`. Shared factors cancel first, zeros included.
Dim missing_size(Shape whole, const Shape& known) {
  Dim divisor = 1;
  for (const Dim& size : known) {
    const auto shared = std::ranges::find(whole, size);
    if (shared == whole.end()) {
      divisor = divisor * size;
    } else {
      whole.erase(shared);
    }
  }
  if (is_equal(divisor, 0)) invalid("the shape holds both -1 and 0, which leaves a size open; give every size");
  return product(whole) / divisor;
}

Value reshape_op(Node& n) {
  const Value x = n.input(0);
  const bool zero_copies = !n.flag_attr("allowzero");
  if (n.opset() >= 5 && !n.has_input(1)) invalid("the shape input is missing");
  Shape shape = list_argument(n, "shape", 1, 5), known;
  Dim* open = nullptr;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Dim& size = shape[axis];
    if (is_less(size, 0)) {
      if (open != nullptr || !is_equal(size, -1)) invalid("the shape may hold one -1, and no other negative size");
      open = &size;
      continue;
    }
    const bool copied_already = axis < x.rank() && size == x.dim(axis);
    if (zero_copies && !copied_already && is_equal(size, 0)) size = x.dim(axis);
    known.push_back(size);
  }
  if (open != nullptr) *open = missing_size(x.shape(), known);
  return reshape(x, shape);
}

Value flatten(Node& n) {
  const Value x = n.input(0);
  const int64_t given = n.int_attr("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return reshape(x, {product(sub_shape(x.shape(), 0, axis)), product(sub_shape(x.shape(), axis, x.rank()))});
}

Value squeeze_op(Node& n) {
  const Value x = n.input(0);
  const Axes axes = distinct_axes(list_argument(n, "axes", 1, 13), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& size = x.dim(axis);
    const bool dropped = axes.empty() ? is_equal(size, 1) : std::ranges::count(axes, axis) != 0;
    if (dropped && !is_equal(size, 1)) invalid("axis {} has size {}; only size 1 can be squeezed", axis, size.hint());
    if (!dropped) shape.push_back(size);
  }
  return reshape(x, shape);
}

Value unsqueeze_op(Node& n) {
  const Value x = n.input(0);
  const std::vector<Dim> given = list_argument(n, "axes", 1, 13);
  Axes axes = distinct_axes(given, x.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value transpose_op(Node& n) {
  const Value x = n.input(0);
  Axes order = axes_attr(n, "perm", x.rank());
  if (n.ints_attr("perm").empty()) std::ranges::reverse(order);
  check_count("perm", order.size(), x.rank());
  return permute(x, order);
}

Value expand(Node& n) { return broadcast(n.input(0), broadcast_shapes(n.input(0).shape(), shape_input(n, 1))); }

Value tiled(Value x, int axis, const Dim& times) { return merge_axes(insert_axis(x, axis, times), axis, 2); }

Value tile_one_axis(Node& n) {
  const Value x = n.input(0);
  const Dim times = n.dim_of(cast(scalar_input(n, 1), DType::i64));
  if (is_less(times, 0)) invalid("tiles is {}; it cannot be negative", times.hint());
  return tiled(x, x.axis(n.int_of(cast(scalar_input(n, 2), DType::i64))), times);
}

Value tile(Node& n) {
  Value x = n.input(0);
  const Shape repeats = shape_input(n, 1);
  check_count("repeats", repeats.size(), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) x = tiled(x, axis, repeats[axis]);
  return x;
}

Value concat_op(Node& n) {
  const int64_t axis = n.opset() < 4 ? n.int_attr("axis", 1) : n.int_attr("axis");
  if (n.input_count() == 0) invalid("there is nothing to concatenate; give at least one input");
  // Exporters write an empty cache with arbitrary other sizes, and ONNX Runtime accepts that.
  std::vector<Value> parts = n.inputs();
  std::erase_if(parts, [](Value part) { return part.size() == 0; });
  return concat(parts.empty() ? n.inputs() : parts, axis);
}

Results split(Node& n) {
  const Value x = n.input(0);
  const int axis = x.axis(n.int_attr("axis", 0));
  const auto count = static_cast<int64_t>(n.output_count());
  if (count == 0 || n.int_attr("num_outputs", count) != count) invalid("num_outputs must be the number of outputs");
  std::vector<Dim> lengths =
      n.opset() == 1 && n.has_input(1) ? n.dims_of(cast(n.input(1), DType::i64)) : list_argument(n, "split", 1, 13);
  if (lengths.empty() && n.opset() < 18) {
    lengths.assign(count, x.dim(axis) / count);
  } else if (lengths.empty()) {
    lengths.assign(count, ceil_div(x.dim(axis), count));
    lengths.back() = x.dim(axis) - lengths.front() * (count - 1);
  }
  check_count("split", lengths.size(), count);
  const std::vector<Value> pieces = cut(x, axis, lengths);
  return {pieces.begin(), pieces.end()};
}

Value depth_to_space(Node& n) {
  const Value x = input_of_rank(n, 0, 4);
  const Dim block = positive_attr(n, "blocksize"), channels = x.dim(1) / (block * block);
  const Value spread = choice_attr(n, "mode", {"DCR", "CRD"}) == "DCR"
                           ? permute(split_axis(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2})
                           : permute(split_axis(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return reshape(spread, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(Node& n) {
  const Value x = input_of_rank(n, 0, 4);
  const Dim block = positive_attr(n, "blocksize");
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), x.dim(2) / block, block, x.dim(3) / block, block});
  const bool is_depth_last = choice_attr(n, "mode", {"DCR", "CRD"}) == "DCR";
  return merge_axes(permute(blocks, is_depth_last ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4}), 1, 3);
}

constexpr Operator kOperators[] = {
    {"Concat", 1, concat_op},       {"DepthToSpace", 1, depth_to_space}, {"Expand", 8, expand},
    {"Flatten", 1, flatten},        {"Identity", 1, identity},           {"MemcpyFromHost", 1, identity},
    {"MemcpyToHost", 1, identity},  {"Reshape", 1, reshape_op},          {"Shape", 1, shape_of},
    {"Size", 1, size_of},           {"SpaceToDepth", 1, space_to_depth}, {"Split", 1, split},
    {"Squeeze", 1, squeeze_op},     {"Tile", 1, tile_one_axis},          {"Tile", 6, tile},
    {"Transpose", 1, transpose_op}, {"Unsqueeze", 1, unsqueeze_op},
};

}  // namespace

Family shapes_operators() { return kOperators; }

}  // namespace weft::ops
