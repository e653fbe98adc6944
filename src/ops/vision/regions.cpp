// Operators that crop, extend or mask a tensor.
#include <algorithm>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"

namespace weft::ops {
namespace {

// A bound of a slice, counted from the end if negative, and clamped to [low, high].
Dim slice_bound(const Dim& bound, const Dim& extent, const Dim& low, const Dim& high) {
  // Exporters write "to the end" as the largest integer, which needs no guard and would overflow.
  if (bound.is_constant() && bound.constant() >= INT32_MAX) return high;
  if (bound.is_constant() && bound.constant() <= -INT32_MAX) return low;
  return is_less(bound, 0) ? larger(bound + extent, low) : smaller(bound, high);
}

Value slice_axis(Value x, int axis, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) invalid("the step on axis {} is 0; steps must be positive or negative", axis);
  const Dim extent = x.dim(axis);
  if (extent == 0) return x;
  step = std::clamp<int64_t>(step, -INT32_MAX, INT32_MAX);
  const Dim high = step > 0 ? extent : extent - 1;
  const Dim first = slice_bound(start, extent, 0, high);
  const Dim stop = slice_bound(end, extent, step > 0 ? 0 : -1, high);
  const Dim distance = larger(step > 0 ? stop - first : first - stop, 0);
  return slice(x, axis, first, ceil_div(distance, std::abs(step)), step);
}

// The bounds were attributes before opset `kInputsSince`.
template <int kInputsSince>
Value slice_op(Node& n) {
  Value x = n.input(0);
  const std::vector<Dim> starts = list_argument(n, "starts", 1, kInputsSince),
                         ends = list_argument(n, "ends", 2, kInputsSince);
  std::vector<Dim> listed = list_argument(n, "axes", 3, kInputsSince);
  if (listed.empty()) {
    for (int64_t axis = 0; axis < std::ssize(starts); ++axis) listed.emplace_back(axis);
  }
  const Axes axes = distinct_axes(listed, x.rank());
  const std::vector<int64_t> steps = n.has_input(4) ? n.ints_of(n.input(4)) : std::vector<int64_t>(starts.size(), 1);
  check_count("ends", ends.size(), starts.size());
  check_count("axes", axes.size(), starts.size());
  check_count("steps", steps.size(), starts.size());
  for (size_t i = 0; i < axes.size(); ++i) x = slice_axis(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

// Pads one axis with the tensor's own elements.
Value extend(Value x, int axis, const Dim& before, const Dim& after, std::string_view mode) {
  if (before == 0 && after == 0) return x;
  Graph& graph = x.graph();
  const Dim crop_before = smaller(before, 0), crop_after = smaller(after, 0);
  const Dim length = x.dim(axis) + before + after, kept = x.dim(axis) + crop_before + crop_after;
  if (is_less(kept, 1)) invalid("axis {} is empty, so mode {} has nothing to copy; use mode constant", axis, mode);
  Value source = iota(graph, length) - as_index(graph, before - crop_before);
  if (mode == "wrap") {
    const Value period = as_index(graph, kept);
    source = (source % period + period) % period;
  } else if (mode == "reflect") {
    const Value period = max(as_index(graph, 2 * (kept - 1)), 1);
    source = abs(source) % period;
    source = min(source, period - source);
  }
  return take(slice(x, axis, -crop_before, kept), axis, source);
}

Value pad_op(Node& n) {
  Value x = n.input(0);
  const std::string mode = choice_attr(n, "mode", {"constant", "reflect", "edge", "wrap"});
  const std::vector<Dim> pads = list_argument(n, n.opset() == 1 ? "paddings" : "pads", 1, 11);
  const Axes axes = n.has_input(3) ? distinct_axes(n.dims_of(n.input(3)), x.rank()) : axis_range(0, x.rank());
  check_count("pads", pads.size(), 2 * axes.size());
  Shape before(x.rank()), after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
    if (is_less(x.dim(axes[i]) + pads[i] + pads[axes.size() + i], 0)) {
      invalid("the pads remove more than the {} elements of axis {}", x.dim(axes[i]).hint(), axes[i]);
    }
  }
  Operand fill = n.opset() < 11 ? n.float_attr("value", 0) : 0;
  if (n.has_input(2) && n.input(2).size() != 0) fill = scalar_input(n, 2);
  if (mode == "constant") return pad(x, before, after, fill);
  for (const int axis : axes) x = extend(x, axis, before[axis], after[axis], mode);
  return x;
}

Value center_crop_pad(Node& n) {
  Value x = n.input(0);
  const Shape shape = shape_input(n, 1);
  const Axes axes = axes_attr(n, "axes", x.rank());
  check_count("shape", shape.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = shape[i] - x.dim(axes[i]);
    const Dim before = is_less(growth, 0) ? -(-growth / 2) : growth / 2;
    x = pad_axis(x, axes[i], before, growth - before, 0);
  }
  return x;
}

// The border is left, top, right and bottom. `scale` is the height and width that remain, and overrides the last two.
Value crop_op(Node& n) {
  Value x = input_of_rank(n, 0, 4);
  const std::vector<int64_t> border = n.ints_attr("border"), kept = n.ints_attr("scale");
  check_count("border", border.size(), 4);
  if (!kept.empty()) check_count("scale", kept.size(), 2);
  for (const int i : {0, 1}) {
    const Dim start = border[1 - i], length = kept.empty() ? x.dim(2 + i) - start - border[3 - i] : Dim(kept[i]);
    if (is_less(start, 0) || is_less(length, 0) || is_less(x.dim(2 + i), start + length))
      invalid("the crop does not lie within the {} elements of axis {}", x.dim(2 + i).hint(), 2 + i);
    x = slice(x, 2 + i, start, length);
  }
  return x;
}

Value trilu(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 2);
  const Value k =
      n.has_input(1) ? cast(clamp(scalar_input(n, 1), -INT32_MAX, INT32_MAX), DType::i32) : as_index(n.graph(), 0);
  const Value diagonal = positions(n.graph(), x.dim(-1), 1, 2) - positions(n.graph(), x.dim(-2), 0, 2);
  return select(n.flag_attr("upper", true) ? diagonal >= k : diagonal <= k, x, 0);
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", 18, center_crop_pad}, {"Pad", 1, pad_op},   {"Slice", 1, slice_op<10>},      {"Crop", 1, crop_op},
    {"DynamicSlice", 1, slice_op<1>},       {"Trilu", 14, trilu}, {"Trilu", 1, trilu, kMicrosoft},
};

}  // namespace

Family regions_operators() { return kOperators; }

}  // namespace weft::ops
