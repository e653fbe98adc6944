#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

using Normalizer = Normalized (*)(Value, const Axes&, double);

float epsilon(Node& n, float fallback = 1e-5F) {
  n.ignore_attr("stash_type");  // Statistics are in float32 or better.
  return n.float_attr("epsilon", fallback);
}

// A parameter in the type that `x` is computed in.
Value parameter(Node& n, size_t index, Value x) { return cast(as_float(n.input(index)), widened(x).dtype()); }

// A parameter whose axes are those of `x` from the channels on.
Value channel_parameter(Node& n, size_t index, Value x) {
  const Value values = parameter(n, index, x);
  if (values.rank() < 1 || values.rank() >= x.rank()) invalid("input {} must have one value for each channel", index);
  check_shape(format("input {}", index), values, sub_shape(x.shape(), 1, 1 + values.rank()));
  return placed(values, 1, x.rank());
}

Axes axes_from_attr(Node& n, Value x) { return axis_range(x.axis(n.int_attr("axis", -1)), x.rank()); }

Results layer_norm(Node& n) {
  const Value x = n.input(0);
  const Normalized norm = standardize(x, axes_from_attr(n, x), epsilon(n));
  const DType stash = n.type_attr("stash_type", DType::f32);
  if (!is_float(stash)) malformed("stash_type is {}; it must be a float", name(stash));
  const DType type = n.opset() < 17 ? n.input(1).dtype() : x.dtype();  // ORT's own version may change the type.
  return {cast(plus_input(n, 2, norm.values * parameter(n, 1, x)), type), cast(norm.mean, stash),
          cast(norm.inverse_deviation, stash)};
}

Results rms_norm(Node& n) {
  const Value x = n.input(0);
  const Normalized norm = rms_normalize(x, axes_from_attr(n, x), epsilon(n));
  return {cast(norm.values * parameter(n, 1, x), n.input(1).dtype()), cast(norm.inverse_deviation, DType::f32)};
}

// Input 3 is beta, if the norm has one, and the bias of the sum follows.
template <Normalizer kNormalize, bool kHasBeta>
Results skip_norm(Node& n) {
  const DType type = n.input(0).dtype();
  const Value sum = plus_input(n, kHasBeta ? 4 : 3, widened(n.input(0)) + widened(n.input(1)));
  const Normalized norm = kNormalize(sum, {-1}, epsilon(n, 1e-12F));
  const Value y = norm.values * parameter(n, 2, sum);
  return {cast(kHasBeta ? plus_input(n, 3, y) : y, type), norm.mean, norm.inverse_deviation, cast(sum, type)};
}

Value gated_rms_norm(Node& n) {
  const Value x = n.input(0), scale = widened(input_of_rank(n, 1, 1));
  const Value groups = split_axis(x, x.axis(-1), {x.dim(-1) / larger(scale.dim(0), 1), scale.dim(0)});
  const Value y = reshape(rms_normalize(groups, {-1}, epsilon(n)).values * scale, x.shape());
  const Value gate = widened(n.input(2));
  const bool is_sigmoid = choice_attr(n, "activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  return cast(y * (is_sigmoid ? sigmoid(gate) : silu(gate)), x.dtype());
}

// If inputs 2 to 6 are quantized, their scales are inputs 8 to 12, and their zero points follow.
template <bool kIsQuantized>
Results embed_layer_norm(Node& n) {
  const auto real = [&](size_t index, Value x) {
    return kIsQuantized ? dequantize(x, scalar_input(n, index + 6), scalar_input(n, index + 11)) : widened(x);
  };
  const Value ids = input_of_rank(n, 0, 2);
  const auto look_up = [&](size_t table, Value rows) {
    n.check_range(rows, 0, n.input(table).dim(0) - 1);
    return real(table, take(input_of_rank(n, table, 2), 0, rows));
  };
  Value sum = look_up(2, ids) + look_up(3, !kIsQuantized && n.has_input(8) ? n.input(8) : iota(n.graph(), ids.dim(1)));
  if (n.has_input(1)) sum = sum + look_up(4, n.input(1));
  const Value y = standardize(sum, {-1}, epsilon(n, 1e-12F)).values * real(5, n.input(5)) + real(6, n.input(6));
  n.ignore_attr("mask_index_type");
  n.ignore_inputs({4, 10, 15});  // The table of segments, if the tokens have none.
  const Value lengths =
      n.has_input(7) ? squeeze(reduce_sum(input_of_rank(n, 7, 2), {1}), 1) : zeros(n.graph(), DType::i32, {ids.dim(0)});
  const DType type = kIsQuantized ? DType::f32 : n.input(2).dtype();
  return {cast(y, type), lengths, cast(sum, type)};
}

// A vector is a batch of one channel.
Results batch_norm(Node& n) {
  const Value given = input_of_rank_at_least(n, 0, 1), x = given.rank() == 1 ? unsqueeze(given, 1) : given;
  const auto output = [&](Value y) { return reshape(cast(y, x.dtype()), given.shape()); };
  const Value scale = channel_parameter(n, 1, x), bias = channel_parameter(n, 2, x);
  const Value mean = channel_parameter(n, 3, x), variance = channel_parameter(n, 4, x);
  const double momentum = n.float_attr("momentum", 0.9F);
  n.ignore_attr("spatial");  // The parameters' rank says the same.
  const bool updates_statistics = !n.flag_attr("is_test") && n.opset() < 14 && n.wants_output(1);
  if (!n.flag_attr("training_mode", updates_statistics)) {
    const Value factor = scale / sqrt(variance + epsilon(n));
    return {output(widened(x) * factor + (bias - mean * factor))};
  }
  Axes axes = axis_range(1 + n.input(1).rank(), x.rank());
  axes.push_back(0);
  const Normalized norm = standardize(x, axes, epsilon(n));
  const auto statistic = [&](Value value) { return cast(reshape(value, n.input(3).shape()), n.input(3).dtype()); };
  return {output(norm.values * scale + bias), statistic(mean * momentum + norm.mean * (1 - momentum)),
          statistic(variance * momentum + norm.variance * (1 - momentum)), statistic(norm.mean),
          statistic(norm.variance)};
}

Value instance_norm(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 2);
  const Value y = standardize(x, axis_range(2, x.rank()), epsilon(n)).values;
  return cast(y * channel_parameter(n, 1, x) + channel_parameter(n, 2, x), x.dtype());
}

// Normalizes groups of channels of `x`, then applies inputs 1 and 2, which hold a value for each channel or group.
Value normalize_groups(Node& n, Value x, int64_t groups, bool per_channel) {
  if (!is_equal(x.dim(1) % groups, 0)) invalid("{} channels do not divide into {} groups", x.dim(1).hint(), groups);
  const Value grouped = split_axis(x, 1, {groups, x.dim(1) / groups});
  const auto affine = [&](size_t index) {
    return placed(reshape(parameter(n, index, x), {groups, per_channel ? grouped.dim(2) : 1}), 1, grouped.rank());
  };
  return reshape(standardize(grouped, axis_range(2, grouped.rank()), epsilon(n)).values * affine(1) + affine(2),
                 x.shape());
}

Value group_norm(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 2);
  return cast(normalize_groups(n, x, positive_attr(n, "num_groups"), n.opset() >= 21), x.dtype());
}

// GroupNorm, and SkipGroupNorm, which first adds a residual (perhaps one value for each image and channel) and a bias.
Results fused_group_norm(Node& n) {
  const Value x = input_of_rank(n, 0, 4);
  const int channels = n.flag_attr("channels_last", true) ? 3 : 1;
  Value sum = move_axis(widened(x), channels, 1);
  if (n.has_input(3)) {
    const Value skip = widened(n.input(3));
    sum = sum + (skip.rank() == 2 ? placed(skip, 0, 4) : move_axis(skip, channels, 1));
  }
  if (n.has_input(4)) sum = sum + channel_parameter(n, 4, sum);
  Value y = normalize_groups(n, sum, positive_attr(n, "groups"), true);
  if (n.flag_attr("activation")) y = silu(y);
  return {move_axis(cast(y, x.dtype()), 1, channels), move_axis(cast(sum, x.dtype()), 1, channels)};
}

Value lp_norm(Node& n) {
  const Value x = widened(n.input(0));
  const Axes axes = {x.axis(n.int_attr("axis", -1))};
  const int64_t p = n.int_attr("p", 2);
  if (p != 1 && p != 2) malformed("p is {}; it must be 1 or 2", p);
  const Value norm = p == 1 ? reduce_sum(abs(x), axes) : sqrt(reduce_sum(x * x, axes));
  return cast(x / select(equal(norm, 0), 1, norm), n.input(0).dtype());
}

Value mean_variance_norm(Node& n) {
  const Value x = n.input(0);
  const Normalized norm = standardize(x, n.has_attr("axes") ? axes_attr(n, "axes", x.rank()) : Axes{0, 2, 3}, 0);
  return cast((widened(x) - norm.mean) / (sqrt(norm.variance) + n.float_attr("epsilon", 1e-9F)), x.dtype());
}

// The experimental version says which axes by a flag.
Value image_mean_variance_norm(Node& n) {
  const Value x = input_of_rank(n, 0, 4);
  const Normalized norm = standardize(x, n.flag_attr("across_channels") ? Axes{0, 1, 2, 3} : Axes{0, 2, 3}, 0);
  const Value centered = widened(x) - norm.mean;
  return cast(n.flag_attr("normalize_variance", true) ? centered / (sqrt(norm.variance) + 1e-9) : centered, x.dtype());
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", 1, batch_norm},
    {"EmbedLayerNormalization", 1, embed_layer_norm<false>, kMicrosoft},
    {"GatedRMSNorm", 1, gated_rms_norm, kMicrosoft},
    {"GroupNorm", 1, fused_group_norm, kMicrosoft},
    {"GroupNormalization", 18, group_norm},
    {"InstanceNormalization", 1, instance_norm},
    // ORT's optimizer writes these two into models of any opset, in ONNX's own domain.
    {"LayerNormalization", 1, layer_norm},
    {"SimplifiedLayerNormalization", 1, rms_norm},
    {"LpNormalization", 1, lp_norm},
    {"MeanVarianceNormalization", 1, image_mean_variance_norm},
    {"MeanVarianceNormalization", 9, mean_variance_norm},
    {"QEmbedLayerNormalization", 1, embed_layer_norm<true>, kMicrosoft},
    {"RMSNormalization", 23, rms_norm},
    {"SkipGroupNorm", 1, fused_group_norm, kMicrosoft},
    {"SkipLayerNormalization", 1, skip_norm<standardize, true>, kMicrosoft},
    {"SkipSimplifiedLayerNormalization", 1, skip_norm<rms_normalize, false>, kMicrosoft},
};

}  // namespace

Family norms_operators() { return kOperators; }

}  // namespace weft::ops
