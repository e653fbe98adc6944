#pragma once

#include "ops/node.h"

// Formulas between real numbers and quantized ones. Parameters broadcast, and a zero point may be left empty.
namespace weft::ops {

// (x - zero) * scale, in float32.
Value dequantize(Value x, Value scale, Value zero);
// x / scale + zero, rounded to the nearest even and saturated.
Value quantize(Value x, Value scale, Value zero, DType type, bool saturate = true);
// Like `quantize` to an integer type, for a value that is already divided by its scale.
Value saturate_to(Value steps, Value zero, DType type);

// The int32 product of two matrices, each less its zero point, and its scale. A parameter of `a` has one value, or
// one for each row; a parameter of `b`, for each column.
Value integer_product(Value a, Value a_zero, Value b, Value b_zero);
Value product_scale(Value a_scale, Value b_scale);

// From the attribute `accuracy_level`, which names the narrowest type that the operator may compute in.
Accuracy accuracy_of(Node& n);

// The QLinear operators of com.microsoft list each tensor with its scale and zero point. The arguments are positions
// of inputs.
Value real_input(Node& n, size_t index);
Value quantized_output(Node& n, size_t scale, Value y, size_t type_source = 0);

struct Quantized {
  Value values, scale, zero;
};
// To uint8, with one scale that covers the whole tensor and zero.
Quantized quantize_dynamically(Value x);

// Repeats each value along `axis` for a block of `size` elements, up to `extent` in all.
Value per_block(Value values, int axis, int64_t size, const Dim& extent);
// Splits each uint8 on the last axis into numbers of `bits` bits, lowest first.
Value unpack(Value bytes, int64_t bits);
// Dequantizes [..., extent] numbers packed in bytes, with [..., blocks] scales. Zero points are packed likewise, or
// floats, or else the middle of the range. `blocks` may give each number's block, if they are not in order.
Value dequantize_blocks(Value bytes, Value scales, Value zeros, int64_t bits, int64_t block_size, Value blocks = {});

}  // namespace weft::ops
