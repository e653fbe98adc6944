// Operators of com.microsoft that dequantize their inputs, compute with reals, and quantize the result.
#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

Value add(Node& n) { return quantized_output(n, 6, real_input(n, 0) + real_input(n, 3)); }

Value multiply(Node& n) { return quantized_output(n, 6, real_input(n, 0) * real_input(n, 3)); }

Value sigmoid_op(Node& n) { return quantized_output(n, 3, sigmoid(real_input(n, 0))); }

Value leaky_relu_op(Node& n) {
  return quantized_output(n, 3, leaky_relu(real_input(n, 0), n.float_attr("alpha", 0.01F)));
}

Value softmax_op(Node& n) {
  const Value x = real_input(n, 0);
  const int axis = x.axis(n.int_attr("axis", -1));
  return quantized_output(n, 3, softmax(x, axis_range(axis, n.int_attr("opset") < 13 ? x.rank() : axis + 1)));
}

Value where(Node& n) { return quantized_output(n, 7, select(n.input(0), real_input(n, 1), real_input(n, 4)), 1); }

Value qlinear_global_average_pool(Node& n) {
  const int rank = input_of_rank_at_least(n, 0, 3).rank();
  const Axes spatial = n.flag_attr("channels_last") ? axis_range(1, rank - 1) : axis_range(2, rank);
  return quantized_output(n, 3, reduce_mean(real_input(n, 0), spatial));
}

Value qlinear_reduce_mean(Node& n) {
  const Axes axes = axes_attr(n, "axes", n.input(0).rank());
  const Value mean = reduce_mean(real_input(n, 0), axes);
  return quantized_output(n, 3, n.flag_attr("keepdims", true) ? mean : without_axes(mean, axes));
}

Value qlinear_concat(Node& n) {
  std::vector<Value> parts;
  for (size_t index = 2; index < n.input_count(); index += 3) parts.push_back(real_input(n, index));
  return quantized_output(n, 0, concat(parts, n.int_attr("axis")), 2);
}

constexpr Operator kOperators[] = {
    {"QLinearAdd", 1, add, kMicrosoft},
    {"QLinearConcat", 1, qlinear_concat, kMicrosoft},
    {"QLinearGlobalAveragePool", 1, qlinear_global_average_pool, kMicrosoft},
    {"QLinearLeakyRelu", 1, leaky_relu_op, kMicrosoft},
    {"QLinearMul", 1, multiply, kMicrosoft},
    {"QLinearReduceMean", 1, qlinear_reduce_mean, kMicrosoft},
    {"QLinearSigmoid", 1, sigmoid_op, kMicrosoft},
    {"QLinearSoftmax", 1, softmax_op, kMicrosoft},
    {"QLinearWhere", 1, where, kMicrosoft},
};

}  // namespace

Family qlinear_operators() { return kOperators; }

}  // namespace weft::ops
