#include "ops/formulas.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/arrange.h"

namespace weft::ops {

Value widened(Value x) { return is_float(x.dtype()) ? as_float(x) : x; }

Value as_float(Value x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

Value as_int32(Value x) {
  if (!is_integer(x.dtype())) invalid("{} must hold integers", describe(x.dtype(), x.shape()));
  return cast(x, DType::i32);
}

Value real_size(Graph& graph, DType type, const Dim& size) { return cast(as_index(graph, size), type); }

Value scaled(Value x, double factor) { return factor == 1 ? x : cast(as_float(x) * factor, x.dtype()); }

Value plus_input(Node& n, size_t index, Value x) {
  if (!n.has_input(index)) return x;
  return x + (n.input(index).dtype() == x.dtype() ? n.input(index) : widened(n.input(index)));
}

Value without_axes(Value x, const Axes& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Value is_infinite(Value x) {
  if (x.dtype() == DType::f64) return equal(abs(x), INFINITY);
  return equal(bitcast(as_float(x), DType::u32) & 0x7fffffff, 0x7f800000);
}

Value log1p(Value x) {
  const Value sum = 1 + x, s = x / (2 + x);
  // Dividing by the sum less 1 undoes the sum's rounding, which takes arithmetic that no compiler reorders.
  const Value near_zero = x.dtype() == DType::f64 ? select(equal(sum, 1), x, log(sum) * (x / (sum - 1)))
                                                  : s * (2 + s * s * (2.0 / 3 + s * s * (2.0 / 5)));
  return piecewise(abs(x), 0.2, near_zero, log(sum));
}

Value expm1(Value x) {
  const Value near_zero = x.dtype() == DType::f64
                              ? tanh(x * 0.5) * (exp(x) + 1)
                              : x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120)))));
  return piecewise(abs(x), 0.1, near_zero, exp(x) - 1);
}

Value log_add_exp(Value a, Value b) {
  const Value larger = max(a, b);
  return select(is_infinite(larger), larger, larger + log1p(exp(min(a, b) - larger)));
}

Value sigmoid(Value x) { return 1 / (1 + exp(-x)); }

Value silu(Value x) { return x * sigmoid(x); }

Value softplus(Value x) { return max(x, 0) + log1p(exp(-abs(x))); }

Value softsign(Value x) { return x / (1 + abs(x)); }

Value elu(Value x, double alpha) { return piecewise(x, 0, alpha * expm1(x), x); }

Value leaky_relu(Value x, double slope) { return piecewise(x, 0, slope * x, x); }

Value hard_sigmoid(Value x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

Value gelu(Value x) { return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2))); }

Value tanh_gelu(Value x) { return 0.5 * x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))); }

Value fused_activation(Node& n, Value x) {
  const std::string kind = n.string_attr("activation", "");
  // Convolutions list the parameters, and FusedGemm names them.
  const std::vector<float> listed = n.floats_attr("activation_params");
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) n.ignore_attr(name);
  const auto parameter = [&](size_t index, std::string_view name, std::optional<float> fallback) -> double {
    return index < listed.size() ? listed[index] : n.float_attr(format("activation_{}", name), fallback);
  };
  const auto alpha = [&](std::optional<float> fallback) { return parameter(0, "alpha", fallback); };
  const auto beta = [&](std::optional<float> fallback) { return parameter(1, "beta", fallback); };
  if (kind.empty()) return x;
  if (kind == "Relu") return max(x, 0);
  if (kind == "Tanh") return tanh(x);
  if (kind == "Sigmoid") return sigmoid(x);
  if (kind == "Softplus") return softplus(x);
  if (kind == "Softsign") return softsign(x);
  if (kind == "HardSwish") return hard_swish(x);
  if (kind == "Elu") return elu(x, alpha(1));
  if (kind == "Selu") return parameter(1, "gamma", 1.05070102F) * elu(x, alpha(1.67326319F));
  if (kind == "LeakyRelu") return leaky_relu(x, alpha(0.01F));
  if (kind == "ThresholdedRelu") return select(x > alpha(1), x, 0);
  if (kind == "Clip") return clamp(x, alpha({}), beta({}));
  if (kind == "HardSigmoid") return hard_sigmoid(x, alpha(0.2F), beta(0.5F));
  if (kind == "ScaledTanh") return alpha({}) * tanh(beta({}) * x);
  if (kind == "ParametricSoftplus") return alpha({}) * softplus(beta({}) * x);
  unsupported("the activation {} is not implemented here; use the model from before ORT optimized it", quote(kind));
}

Value softmax(Value x, const Axes& axes) {
  const Value wide = widened(x);
  const Value e = exp(wide - reduce_max(wide, axes));  // Shifted so that exp cannot overflow.
  return cast(e / reduce_sum(e, axes), x.dtype());
}

Value log_sum_exp_shifted(Value shifted, const Axes& axes) {
  const Value smaller_terms = reduce_sum(piecewise(shifted, 0, exp(shifted), shifted), axes);
  return log1p(smaller_terms + (reduce_sum(piecewise(shifted, 0, 0, shifted + 1), axes) - 1));
}

Value log_softmax(Value x, const Axes& axes) {
  const Value shifted = widened(x) - reduce_max(widened(x), axes);
  return cast(shifted - log_sum_exp_shifted(shifted, axes), x.dtype());
}

Value arg_extreme(Value x, int axis, Reduction how, bool last) {
  x = widened(x);
  Value is_best = equal(x, reduce(x, {axis}, how));
  if (is_float(x.dtype())) is_best = is_best | is_nan(x);
  const Value position = coordinate(x.graph(), x.shape(), axis);
  if (last) return reduce_max(select(is_best, position, 0), {axis});
  return reduce_min(select(is_best, position, as_index(x.graph(), x.dim(axis) - 1)), {axis});
}

Normalized standardize(Value x, const Axes& axes, double epsilon) {
  const Value mean = reduce_mean(widened(x), axes);
  Normalized result = rms_normalize(widened(x) - mean, axes, epsilon);
  result.mean = mean;
  return result;
}

Normalized rms_normalize(Value x, const Axes& axes, double epsilon) {
  x = widened(x);
  const Value variance = reduce_mean(x * x, axes);
  const Value inverse_deviation = 1 / sqrt(variance + epsilon);
  return {x * inverse_deviation, zeros(x.graph(), x.dtype(), variance.shape()), variance, inverse_deviation};
}

Value scramble(Value x) {
  x = (x ^ (x >> 16)) * 0x7feb352d;
  x = (x ^ (x >> 15)) * 0x846ca68b;
  return x ^ (x >> 16);
}

Value matrix_product(Value a, Value b, Accuracy accuracy) {
  if (b.rank() == 1) return squeeze(matrix_product(a, unsqueeze(b, 1), accuracy), -1);
  return a.rank() == 1 ? squeeze(matmul(unsqueeze(a, 0), b, accuracy), -2) : matmul(a, b, accuracy);
}

}  // namespace weft::ops
