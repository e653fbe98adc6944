#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

// Computes a formula of input 0 in float32, so that its constants keep their precision.
template <Value (*kFormula)(Node&, Value)>
Value activation(Node& n) {
  return cast(kFormula(n, as_float(n.input(0))), n.input(0).dtype());
}

Value celu(Node& n, Value x) {
  const float alpha = n.float_attr("alpha", 1);
  return max(x, 0) + min(alpha * expm1(x / alpha), 0);
}

Value elu_op(Node& n, Value x) { return elu(x, n.float_attr("alpha", 1)); }

Value selu(Node& n, Value x) {
  const bool is_first_version = n.opset() < 6;
  const float alpha = n.float_attr("alpha", is_first_version ? 1.6732F : 1.67326319F);
  return n.float_attr("gamma", is_first_version ? 1.0507F : 1.05070102F) * elu(x, alpha);
}

Value gelu_op(Node& n, Value x) {
  return choice_attr(n, "approximate", {"none", "tanh"}) == "tanh" ? tanh_gelu(x) : gelu(x);
}

Value bias_gelu(Node& n, Value x) { return gelu(plus_input(n, 1, x)); }

Value fast_gelu(Node& n, Value x) { return tanh_gelu(plus_input(n, 1, x)); }

Value quick_gelu(Node& n, Value x) { return x * sigmoid(n.float_attr("alpha", 1.702F) * x); }

Value bias_split_gelu(Node& n, Value x) {
  const Dim half = x.dim(-1) / 2;
  const std::vector<Value> halves = cut(plus_input(n, 1, x), x.rank() - 1, {half, half});
  return halves[0] * gelu(halves[1]);
}

Value hard_sigmoid_op(Node& n, Value x) {
  return hard_sigmoid(x, n.float_attr("alpha", 0.2F), n.float_attr("beta", 0.5F));
}

Value hard_swish_op(Node&, Value x) { return hard_swish(x); }

Value leaky_relu_op(Node& n, Value x) { return leaky_relu(x, n.float_attr("alpha", 0.01F)); }

Value mish(Node&, Value x) { return x * tanh(softplus(x)); }

Value shrink(Node& n, Value x) {
  const float limit = n.float_attr("lambd", 0.5F), bias = n.float_attr("bias", 0);
  return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
}

Value sigmoid_op(Node&, Value x) { return sigmoid(x); }

Value softplus_op(Node&, Value x) { return softplus(x); }

Value softsign_op(Node&, Value x) { return softsign(x); }

Value swish(Node& n, Value x) { return x * sigmoid(n.float_attr("alpha", 1) * x); }

Value thresholded_relu(Node& n, Value x) { return select(x > n.float_attr("alpha", 1), x, 0); }

// Input 0 is the gate of input 1.
template <Value (*kGate)(Node&, Value)>
Value gated(Node& n, Value x) {
  check_shape("input 1", n.input(1), x.shape());
  return kGate(n, x) * as_float(n.input(1));
}

Value affine(Node& n, Value x) { return n.float_attr("alpha", 1) * x + n.float_attr("beta", 0); }

Value scale(Node& n, Value x) { return x * n.float_attr("scale", 1); }

Value scaled_tanh(Node& n, Value x) { return n.float_attr("alpha") * tanh(n.float_attr("beta") * x); }

Value parametric_softplus(Node& n, Value x) { return n.float_attr("alpha") * softplus(n.float_attr("beta") * x); }

Value image_scaler(Node& n, Value x) {
  const std::vector<float> bias = n.floats_attr("bias");
  if (bias.empty()) return scale(n, x);
  check_count("bias", bias.size(), fixed(input_of_rank(n, 0, 4).dim(1)));
  const HostTensor values = HostTensor::from_reals(x.dtype(), {std::ssize(bias), 1, 1}, {bias.begin(), bias.end()});
  return scale(n, x) + constant(n.graph(), values);
}

Value prelu(Node& n) {
  const Value x = n.input(0), slope = n.input(1);
  const bool is_per_channel = n.opset() < 7 && slope.rank() == 1 && x.rank() >= 2;
  return piecewise(x, 0, x * (is_per_channel ? placed(slope, 1, x.rank()) : slope), x);
}

// Before opset 13, all axes from `axis` on count as one.
Axes softmax_axes(Node& n) {
  const Value x = n.input(0);
  return n.opset() < 13 ? axis_range(x.axis(n.int_attr("axis", x.rank() == 1 ? 0 : 1)), x.rank())
                        : Axes{x.axis(n.int_attr("axis", -1))};
}

Value hardmax(Node& n) {
  const Axes axes = softmax_axes(n);
  const Value x = merge_axes(n.input(0), axes[0], static_cast<int>(axes.size()));
  const Value is_best = equal(coordinate(n.graph(), x.shape(), axes[0]), arg_extreme(x, axes[0], Reduction::max));
  return reshape(cast(is_best, x.dtype()), n.input(0).shape());
}

constexpr Operator kOperators[] = {
    {"BiasGelu", 1, activation<bias_gelu>, kMicrosoft},
    {"BiasSplitGelu", 1, activation<bias_split_gelu>, kMicrosoft},
    {"Celu", 12, activation<celu>},
    {"Elu", 1, activation<elu_op>},
    {"FastGelu", 1, activation<fast_gelu>, kMicrosoft},
    {"GeGLU", 29, activation<gated<gelu_op>>},
    {"Gelu", 20, activation<gelu_op>},
    {"Gelu", 1, activation<gelu_op>, kMicrosoft},
    {"HardSigmoid", 1, activation<hard_sigmoid_op>},
    {"HardSwish", 14, activation<hard_swish_op>},
    {"Hardmax", 1, hardmax},
    {"LeakyRelu", 1, activation<leaky_relu_op>},
    {"LogSoftmax", 1, [](Node& n) { return log_softmax(n.input(0), softmax_axes(n)); }},
    {"Mish", 18, activation<mish>},
    {"PRelu", 1, prelu},
    {"QuickGelu", 1, activation<quick_gelu>, kMicrosoft},
    {"Relu", 1, [](Node& n) { return max(n.input(0), 0); }},
    {"Selu", 1, activation<selu>},
    {"Shrink", 9, activation<shrink>},
    {"Sigmoid", 1, activation<sigmoid_op>},
    {"Softmax", 1, [](Node& n) { return softmax(n.input(0), softmax_axes(n)); }},
    {"Softplus", 1, activation<softplus_op>},
    {"Softsign", 1, activation<softsign_op>},
    {"SwiGLU", 28, activation<gated<swish>>},
    {"Swish", 24, activation<swish>},
    {"ThresholdedRelu", 1, activation<thresholded_relu>},
    // ONNX has withdrawn these experimental operators, but old files use them.
    {"Affine", 1, activation<affine>},
    {"ImageScaler", 1, activation<image_scaler>},
    {"ParametricSoftplus", 1, activation<parametric_softplus>},
    {"Scale", 1, activation<scale>},
    {"ScaledTanh", 1, activation<scaled_tanh>},
};

}  // namespace

Family activations_operators() { return kOperators; }

}  // namespace weft::ops
