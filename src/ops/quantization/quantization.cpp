#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/math/small_floats.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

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
  n.ignore_inputs({8});  // A zero point without a scale.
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

constexpr Operator kOperators[] = {
    {"DequantizeLinear", 10, dequantize_linear},
    {"DequantizeLinear", 1, dequantize_linear, kMicrosoft},
    {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
    {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, kMicrosoft},
    {"MatMulInteger", 10, matmul_integer},
    {"MatMulIntegerToFloat", 1, matmul_integer_to_float, kMicrosoft},
    {"QGemm", 1, qgemm, kMicrosoft},
    {"QLinearMatMul", 10, qlinear_matmul},
    {"QuantizeLinear", 10, quantize_linear},
    {"QuantizeLinear", 1, quantize_linear, kMicrosoft},
};

}  // namespace

Family quantization_operators() { return kOperators; }

}  // namespace weft::ops
