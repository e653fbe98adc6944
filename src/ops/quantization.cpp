#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantized.h"
#include "ops/small_floats.h"

namespace weft::ops {
namespace {

Value optional_input(Node& n, size_t index) { return n.has_input(index) ? n.input(index) : Value(); }

// A scale or zero point of input 0: one for the tensor, for each position of `axis`, or for each block along it.
Value parameter(Node& n, size_t index) {
  const int64_t given_axis = n.int_attr("axis", 1);
  const bool is_blocked = n.int_attr("block_size", 0) != 0;
  const Value x = n.input(0), values = n.input(index);
  if (values.size().hint() == 1 && is_equal(values.size(), 1)) return reshape(values, {});
  const int axis = x.axis(given_axis);
  if (is_blocked) {
    return broadcast(per_block(input_of_rank(n, index, x.rank()), axis, positive_attr(n, "block_size"), x.dim(axis)),
                     x.shape());
  }
  check_shape(format("input {}", index), values, {x.dim(axis)});
  return placed(values, axis, x.rank());
}

Value zero_point(Node& n) { return n.has_input(2) ? parameter(n, 2) : Value(); }

DType output_type(Node& n, DType fallback) {
  return n.int_attr("output_dtype", 0) == 0 ? fallback : n.type_attr("output_dtype");
}

Value quantize_linear(Node& n) {
  n.ignore_attr("precision");  // It is always float32.
  const DType type = output_type(n, n.has_input(2) ? n.input(2).dtype() : DType::u8);
  return quantize(n.input(0), parameter(n, 1), zero_point(n), type, n.flag_attr("saturate", true));
}

Value dequantize_linear(Node& n) {
  const DType type = output_type(n, is_float(n.input(1).dtype()) ? n.input(1).dtype() : DType::f32);
  return convert(dequantize(n.input(0), parameter(n, 1), zero_point(n)), type);
}

Results dynamic_quantize_linear(Node& n) {
  const Quantized y = quantize_dynamically(n.input(0));
  return {y.values, y.scale, y.zero};
}

// A parameter of a left factor has one value, or one for each row; that of a right factor, for each column.
Value per_column(Value values) { return values && values.size() == 1 ? reshape(values, {}) : values; }

Value per_row(Value values) {
  return values && per_column(values).rank() == 1 ? unsqueeze(values, 1) : per_column(values);
}

Value integer_product(Value a, Value a_zero, Value b, Value b_zero) {
  return matrix_product(centered(a, per_row(a_zero)), centered(b, per_column(b_zero)));
}

Value product_scale(Value a_scale, Value b_scale) {
  return per_row(convert(a_scale, DType::f32)) * per_column(convert(b_scale, DType::f32));
}

Value matmul_integer(Node& n) {
  return integer_product(n.input(0), optional_input(n, 2), n.input(1), optional_input(n, 3));
}

// Requantizes sums of products by the output's scale, input `index`, and its zero point, which follows.
Value requantize(Node& n, Value sums, Value scale, size_t index) {
  const Value ratio = precise_div(scale, convert(scalar_input(n, index), DType::f32));
  return saturate_to(cast(sums, DType::f32) * ratio, scalar_input(n, index + 1), n.input(index + 1).dtype());
}

Value qlinear_matmul(Node& n) {
  return requantize(n, integer_product(n.input(0), n.input(2), n.input(3), n.input(5)),
                    product_scale(n.input(1), n.input(4)), 6);
}

Value qgemm(Node& n) {
  const Value a = input_of_rank(n, 0, 2), b = input_of_rank(n, 3, 2);
  const Value products = integer_product(n.flag_attr("transA") ? transpose(a) : a, n.input(2),
                                         n.flag_attr("transB") ? transpose(b) : b, n.input(5));
  const Value sums = plus_input(n, 6, products),
              scale = product_scale(n.input(1), n.input(4)) * n.float_attr("alpha", 1);
  return n.has_input(7) ? requantize(n, sums, scale, 7) : dequantize(sums, scale, {});
}

Value matmul_integer_to_float(Node& n) {
  const Value sums = integer_product(n.input(0), optional_input(n, 4), n.input(1), optional_input(n, 5));
  return convert(plus_input(n, 6, dequantize(sums, product_scale(n.input(2), n.input(3)), {})), n.input(2).dtype());
}

Value dynamic_quantize_matmul(Node& n) {
  const Quantized a = quantize_dynamically(n.input(0));
  const Value sums = integer_product(a.values, a.zero, n.input(1), optional_input(n, 3));
  return plus_input(n, 4, dequantize(sums, product_scale(a.scale, n.input(2)), {}));
}

// The QLinear operators of com.microsoft list each tensor with its scale and zero point.
Value real_input(Node& n, size_t index) {
  return dequantize(n.input(index), scalar_input(n, index + 1), per_column(optional_input(n, index + 2)));
}

Value quantized_output(Node& n, size_t scale, Value y, size_t type_source = 0) {
  return quantize(y, scalar_input(n, scale), per_column(optional_input(n, scale + 1)), n.input(type_source).dtype());
}

Value qlinear_leaky_relu(Node& n) {
  const Value x = real_input(n, 0);
  return quantized_output(n, 3, select(x < 0, x * n.float_attr("alpha", 0.01F), x));
}

Value qlinear_global_average_pool(Node& n) {
  const int rank = input_of_rank_at_least(n, 0, 3).rank();
  return quantized_output(
      n, 3,
      reduce_mean(real_input(n, 0), n.flag_attr("channels_last") ? axis_range(1, rank - 1) : axis_range(2, rank)));
}

Value qlinear_concat(Node& n) {
  std::vector<Value> parts;
  for (size_t index = 2; index < n.input_count(); index += 3) parts.push_back(real_input(n, index));
  return quantized_output(n, 0, concat(parts, n.int_attr("axis")), 2);
}

constexpr Operator kOperators[] = {
    {"DequantizeLinear", 10, dequantize_linear},
    {"DequantizeLinear", 1, dequantize_linear, kMicrosoft},
    {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
    {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, kMicrosoft},
    {"MatMulInteger", 10, matmul_integer},
    {"MatMulIntegerToFloat", 1, matmul_integer_to_float, kMicrosoft},
    {"QGemm", 1, qgemm, kMicrosoft},
    {"QLinearAdd", 1, [](Node& n) { return quantized_output(n, 6, real_input(n, 0) + real_input(n, 3)); }, kMicrosoft},
    {"QLinearConcat", 1, qlinear_concat, kMicrosoft},
    {"QLinearGlobalAveragePool", 1, qlinear_global_average_pool, kMicrosoft},
    {"QLinearLeakyRelu", 1, qlinear_leaky_relu, kMicrosoft},
    {"QLinearMatMul", 10, qlinear_matmul},
    {"QLinearMul", 1, [](Node& n) { return quantized_output(n, 6, real_input(n, 0) * real_input(n, 3)); }, kMicrosoft},
    {"QLinearSigmoid", 1, [](Node& n) { return quantized_output(n, 3, sigmoid(real_input(n, 0))); }, kMicrosoft},
    {"QuantizeLinear", 10, quantize_linear},
    {"QuantizeLinear", 1, quantize_linear, kMicrosoft},
};

}  // namespace

Family quantization_operators() { return kOperators; }

}  // namespace weft::ops
