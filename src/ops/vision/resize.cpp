// Resize and Upsample. Source positions are fractions of integers, because a float division on a
// GPU can land just below a whole number and pick the wrong element.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "onnx/channel_blocks.h"
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/vision/interpolation.h"

namespace weft::ops {
namespace {

// A scale: `out` output elements for every `in` input elements.
struct Ratio {
  Dim out, in;
};

struct AxisPlan {
  int axis;
  Dim length;  // Of the output.
  Ratio scale;
  Value crop_start, crop_end;
};

// For each output position, the input position `whole + part / unit`.
struct Source {
  Value whole, part, unit;
  Value outside{};  // Only when cropping.
};

struct Method {
  std::string mode, transform, rounding;
  Filter filter = Filter::linear();
  bool antialias = false, exclude_outside = false;
  double extrapolation = 0;
};

// The simplest fraction that rounds to `scale`, so that 0.3333333 means a third. Found by continued fractions.
Ratio simplest_ratio(double scale) {
  if (!(scale >= 0x1p-24 && scale <= 0x1p24)) invalid("a scale is {}; scales must be between 2^-24 and 2^24", scale);
  int64_t out = 1, in = 0, previous_out = 0, previous_in = 1;
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto term = static_cast<int64_t>(rest);
    previous_out = std::exchange(out, term * out + previous_out);
    previous_in = std::exchange(in, term * in + previous_in);
    const double value = static_cast<double>(out) / static_cast<double>(in);
    if (static_cast<float>(value) == static_cast<float>(scale)) return {out, in};
  }
}

Ratio ratio_of_lengths(const Dim& out, const Dim& in) {
  if (is_equal(in, 0) || is_equal(out, 0)) return {1, 1};
  if (out.is_constant() && in.is_constant()) {
    const int64_t common = std::gcd(out.constant(), in.constant());
    return {out / common, in / common};
  }
  if (const Dim times = out.hint() / in.hint(); out == in * times) return {times, 1};
  return {out, in};
}

// A scale that float32 holds only roughly gives the length that float32 arithmetic gives, as in ONNX Runtime.
Dim scaled_length(Node& n, const Dim& extent, const Ratio& ratio, double scale) {
  if (static_cast<double>(ratio.in.constant()) * scale == static_cast<double>(ratio.out.constant())) {
    return extent * ratio.out / ratio.in;
  }
  return n.dim_of(cast(as_real(n.graph(), extent) * scale, DType::i64));
}

std::vector<AxisPlan> plan_by_scales(Node& n, const Axes& axes, const std::vector<double>& scales) {
  check_count("scales", scales.size(), axes.size());
  std::vector<AxisPlan> plans;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Ratio ratio = simplest_ratio(scales[i]);
    plans.push_back({axes[i], scaled_length(n, n.input(0).dim(axes[i]), ratio, scales[i]), ratio});
  }
  return plans;
}

std::vector<AxisPlan> plan_by_sizes(Value x, const Axes& axes, const Shape& lengths, std::string_view policy) {
  check_count("sizes", lengths.size(), axes.size());
  std::vector<AxisPlan> plans;
  for (size_t i = 0; i < axes.size(); ++i) {
    plans.push_back({axes[i], lengths[i], ratio_of_lengths(lengths[i], x.dim(axes[i]))});
  }
  if (policy == "stretch" || plans.empty()) return plans;
  Ratio shared = plans.front().scale;
  for (const AxisPlan& plan : plans) {
    const bool is_smaller = is_less(plan.scale.out * shared.in, shared.out * plan.scale.in);
    if (is_smaller == (policy == "not_larger")) shared = plan.scale;
  }
  for (AxisPlan& plan : plans) {
    plan.scale = shared;
    plan.length = (2 * shared.out * x.dim(plan.axis) + shared.in) / (2 * shared.in);
  }
  return plans;
}

// Output i reads (slope * i + offset) / unit, which is never below -1.
Source exact_source(Graph& graph, const Dim& length, const Dim& slope, const Dim& offset, const Dim& unit) {
  const DType type = is_less(slope * length + offset + 2 * unit, INT32_MAX) ? DType::i32 : DType::i64;
  const Value divisor = size_scalar(graph, type, unit);
  const Value numerator =
      cast(iota(graph, length), type) * size_scalar(graph, type, slope) + size_scalar(graph, type, offset + unit);
  return {cast(numerator / divisor, DType::i32) - 1, numerator % divisor, divisor};
}

Source cropped_source(Graph& graph, const AxisPlan& plan, const Dim& extent) {
  const DType type = plan.crop_start.dtype();
  const Value last = real_size(graph, type, extent - 1), width = (plan.crop_end - plan.crop_start) * last;
  const Value step = cast(iota(graph, plan.length), type);
  const Value travelled = is_equal(plan.length, 1) ? (step + 0.5) * width
                                                   : precise_div(step * width, real_size(graph, type, plan.length - 1));
  const Value point = plan.crop_start * last + travelled, whole = floor(point);
  return {cast(whole, DType::i32), point - whole, scalar(graph, type, 1), (point < 0) | (point > last)};
}

Source locate(Graph& graph, const AxisPlan& plan, const Dim& extent, const Method& method) {
  const std::string& transform = method.transform;
  const auto& [out, in] = plan.scale;
  const Dim& length = plan.length;
  if (transform == "tf_crop_and_resize") return cropped_source(graph, plan, extent);
  if (transform == "asymmetric") return exact_source(graph, length, in, 0, out);
  if (transform == "tf_half_pixel_for_nn") return exact_source(graph, length, 2 * in, in, 2 * out);
  if (transform == "half_pixel_symmetric") {
    return exact_source(graph, length, 2 * in, (extent - 1) * out - (length - 1) * in, 2 * out);
  }
  if (transform != "half_pixel" && is_equal(length, 1)) return exact_source(graph, length, 0, 0, 1);
  if (transform != "align_corners") return exact_source(graph, length, 2 * in, in - out, 2 * out);
  return exact_source(graph, length, extent - 1, 0, length - 1);
}

Value nearest_position(const Source& source, std::string_view rounding) {
  if (rounding == "floor") return source.whole;
  const Value up = rounding == "ceil"                ? source.part > 0
                   : rounding == "round_prefer_ceil" ? source.part * 2 >= source.unit
                                                     : source.part * 2 > source.unit;
  return source.whole + cast(up, DType::i32);
}

Value fraction_of(const Source& source, DType type) { return cast(source.part, type) / cast(source.unit, type); }

// Whether nearest neighbours only repeat each element, which takes no index arithmetic.
bool only_repeats(const AxisPlan& plan, const Dim& extent, const Method& method) {
  if (method.mode != "nearest" || plan.scale.in != 1 || plan.length != extent * plan.scale.out) return false;
  if (method.transform == "asymmetric") return method.rounding.empty() || method.rounding == "floor";
  return method.transform.ends_with("half_pixel") && method.rounding.starts_with("round");
}

// Shrinks with a filter that is stretched to cover every input element.
Value shrink_antialiased(Value x, const AxisPlan& plan, const Source& source, const Method& method) {
  Graph& graph = x.graph();
  const int axis = plan.axis;
  const Dim reach = ceil_div(method.filter.radius * plan.scale.in, plan.scale.out);
  const Value offset = positions(graph, 2 * reach, 0, 2) + as_index(graph, 1 - reach);
  const DType type = as_float(x).dtype();
  const Value scale = real_size(graph, type, plan.scale.out) / real_size(graph, type, plan.scale.in);
  Taps taps = {source.whole + offset, method.filter.weight((cast(offset, type) - fraction_of(source, type)) * scale)};
  taps = (method.exclude_outside ? taps.within(x.dim(axis), type) : taps).normalized();
  const Value weights = placed(taps.weights, axis, x.rank() + 1);
  const Value shares = select(equal(weights, 0), 0, as_float(take(x, axis, taps.positions))) * weights;
  return squeeze(reduce_sum(shares, {axis}), axis);
}

// `pending` holds the taps of the axes to resize, and nothing for the others.
Value apply_taps(Value x, std::vector<Taps> pending) {
  if (std::ranges::none_of(pending, [](const Taps& taps) { return static_cast<bool>(taps.positions); })) return x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!pending[axis].positions) pending[axis] = Taps::at(positions(x.graph(), x.dim(axis), axis, x.rank()));
  }
  return blend(x, pending);
}

// Nearest and linear read so few elements that one pass serves all the axes. Wider filters take one axis at a time.
Value resample(Value x, const std::vector<AxisPlan>& plans, const Method& method) {
  const DType type = x.dtype(), real = as_float(x).dtype();
  std::vector<Taps> pending(x.rank());
  Value outside;
  for (const AxisPlan& plan : plans) {
    const int axis = plan.axis;
    const Dim extent = x.dim(axis);
    const auto on_axis = [&](Value vector) { return placed(vector, axis, x.rank()); };
    const auto shrinks = [&] { return is_less(plan.scale.out, plan.scale.in); };
    if (only_repeats(plan, extent, method)) {
      x = merge_axes(insert_axis(x, axis + 1, plan.scale.out), axis, 2);
      continue;
    }
    if (!plan.crop_start && is_equal(plan.scale.out, plan.scale.in) && is_equal(plan.length, extent)) continue;
    if (is_equal(plan.length, 0)) {
      x = slice(x, axis, 0, 0);
      continue;
    }
    if (is_equal(extent, 0)) invalid("axis {} is empty, so it cannot be resized to {}", axis, plan.length.hint());
    const Source source = locate(x.graph(), plan, extent, method);
    if (source.outside) outside = outside ? outside | on_axis(source.outside) : on_axis(source.outside);
    if (method.mode == "nearest") {
      const std::string rounding = !method.rounding.empty() ? method.rounding : shrinks() ? "ceil" : "floor";
      pending[axis] = Taps::at(on_axis(nearest_position(source, rounding)));
    } else if (method.antialias && shrinks()) {
      x = shrink_antialiased(x, plan, source, method);
    } else {
      const Value whole = on_axis(source.whole), fraction = on_axis(fraction_of(source, real));
      pending[axis] =
          method.mode == "cubic" ? Taps::around(whole, fraction, method.filter) : Taps::between(whole, fraction);
      if (method.exclude_outside) pending[axis] = pending[axis].within(extent, real).normalized();
      if (method.mode == "cubic") x = apply_taps(x, std::exchange(pending, std::vector<Taps>(x.rank())));
    }
  }
  x = apply_taps(x, pending);
  return rounded_to(outside ? select(outside, method.extrapolation, x) : x, type);
}

// Upsample, and Resize at opset 10.
Value upsample(Node& n) {
  const Value x = n.input(0);
  const Method method = {choice_attr(n, "mode", {"nearest", "linear", "bilinear"}), "asymmetric"};
  std::vector<double> scales;
  if (n.opset() < 7) {
    scales = {1, 1, n.float_attr("height_scale"), n.float_attr("width_scale")};
  } else if (n.opset() < 9) {
    for (const float scale : n.floats_attr("scales")) scales.push_back(scale);
  } else {
    scales = n.reals_of(n.input(1));
  }
  return resample(x, plan_by_scales(n, axis_range(0, x.rank()), scales), method);
}

// By whole scales, with which ORT's nearest neighbours only repeat.
Value blocked_upsample(Node& n) {
  const Value x = input_of_rank(n, 0, 4);
  Method method = {choice_attr(n, "mode", {"nearest", "linear"}),
                   choice_attr(n, "coordinate_transformation_mode", {"asymmetric", "align_corners", "half_pixel"})};
  if (method.mode == "nearest") method.transform = "asymmetric";
  const std::vector<int64_t> scales = n.ints_attr("scales");
  return resample(x, plan_by_scales(n, axis_range(0, 4), {scales.begin(), scales.end()}), method);
}

Method read_method(Node& n) {
  Method method = {
      choice_attr(n, "mode", {"nearest", "linear", "cubic"}),
      choice_attr(n, "coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      choice_attr(n, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
  };
  const float sharpness = n.float_attr("cubic_coeff_a", -0.75F);
  if (method.mode == "cubic") method.filter = Filter::cubic(sharpness);
  method.antialias = n.flag_attr("antialias");
  method.exclude_outside = n.flag_attr("exclude_outside");
  method.extrapolation = n.float_attr("extrapolation_value", 0);
  return method;
}

Value resize(Node& n) {
  const Value x = n.input(0);
  const Method method = read_method(n);
  const Axes axes = axes_attr(n, "axes", x.rank());
  const std::string policy = choice_attr(n, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const auto given = [&](size_t index) { return n.has_input(index) && !is_equal(n.input(index).size(), 0); };
  if (given(2) == given(3)) invalid("give either scales or sizes");
  std::vector<AxisPlan> plans =
      given(2) ? plan_by_scales(n, axes, n.reals_of(n.input(2))) : plan_by_sizes(x, axes, shape_input(n, 3), policy);
  n.ignore_inputs({1});  // The region, unless it crops.
  if (method.transform == "tf_crop_and_resize") {
    const Value roi = cast(n.input(1), as_float(x).dtype());
    const int64_t count = std::ssize(plans);
    check_shape("roi", roi, {2 * count});
    for (int64_t i = 0; i < count; ++i) {
      plans[i].crop_start = pick(roi, 0, i);
      plans[i].crop_end = pick(roi, 0, count + i);
    }
  }
  return resample(x, plans, method);
}

constexpr Operator kOperators[] = {
    {"Resize", 10, upsample},
    {"Resize", 11, resize},
    {"Upsample", 1, upsample},
    {"Upsample", 1, blocked_upsample, onnx::kBlockedDomain},
};

}  // namespace

Family resize_operators() { return kOperators; }

}  // namespace weft::ops
