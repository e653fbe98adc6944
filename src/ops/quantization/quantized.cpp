#include "ops/quantization/quantized.h"

#include <cmath>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/formulas.h"
#include "ops/math/small_floats.h"

namespace weft::ops {
namespace {

Value real(Value x) { return convert(x, DType::f32); }

Value per_column(Value values) { return values && values.size() == 1 ? reshape(values, {}) : values; }

Value per_row(Value values) {
  return values && per_column(values).rank() == 1 ? unsqueeze(values, 1) : per_column(values);
}

Value centered(Value x, Value zero) { return zero ? as_int32(x) - as_int32(zero) : as_int32(x); }

}  // namespace

Value dequantize(Value x, Value scale, Value zero) { return (zero ? real(x) - real(zero) : real(x)) * real(scale); }

Value quantize(Value x, Value scale, Value zero, DType type, bool saturate) {
  const Value steps = precise_div(real(x), real(scale));
  if (category(type) != Category::encoded) return saturate_to(steps, zero, type);
  return convert(zero ? steps + real(zero) : steps, type, {.saturate = saturate});
}

Value saturate_to(Value steps, Value zero, DType type) {
  if (!is_integer(type) || bit_width(type) > 16) invalid("{} is not a quantized type", name(type));
  const double levels = std::ldexp(1.0, bit_width(type)), lowest = is_signed(type) ? -levels / 2 : 0;
  return cast(clamp(zero ? round(steps) + real(zero) : round(steps), lowest, lowest + levels - 1), type);
}

Value integer_product(Value a, Value a_zero, Value b, Value b_zero) {
  return matrix_product(centered(a, per_row(a_zero)), centered(b, per_column(b_zero)));
}

Value product_scale(Value a_scale, Value b_scale) { return per_row(real(a_scale)) * per_column(real(b_scale)); }

Accuracy accuracy_of(Node& n) { return n.int_attr("accuracy_level", 0) == 4 ? Accuracy::int8 : Accuracy::full; }

Value real_input(Node& n, size_t index) {
  return dequantize(n.input(index), scalar_input(n, index + 1), per_column(optional_input(n, index + 2)));
}

Value quantized_output(Node& n, size_t scale, Value y, size_t type_source) {
  return quantize(y, scalar_input(n, scale), per_column(optional_input(n, scale + 1)), n.input(type_source).dtype());
}

Quantized quantize_dynamically(Value x) {
  const auto [least, greatest] = extremes(real(x));
  const Value low = min(least, 0), high = max(greatest, 0);
  const Value scale = select(equal(low, high), 1, precise_div(high - low, 255));
  const Value zero = quantize(-low, scale, {}, DType::u8);
  return {quantize(x, scale, zero, DType::u8), scale, zero};
}

Value per_block(Value values, int axis, int64_t size, const Dim& extent) {
  if (!is_equal(values.dim(axis), ceil_div(extent, size))) {
    invalid("{} elements in blocks of {} do not have {} scales or zero points", extent.hint(), size,
            values.dim(axis).hint());
  }
  const Value single = unsqueeze(values, axis + 1);
  Shape shape = single.shape();
  shape[axis + 1] = size;
  return slice(merge_axes(broadcast(single, shape), axis, 2), axis, 0, extent);
}

Value unpack(Value bytes, int64_t bits) {
  if (bytes.dtype() != DType::u8 || bytes.rank() == 0)
    invalid("packed numbers are {}; they must be an array of uint8", describe(bytes.dtype(), bytes.shape()));
  if (bits != 1 && bits != 2 && bits != 4 && bits != 8)
    unsupported("{}-bit numbers are not implemented; use 2, 4 or 8 bits", bits);
  const Value words = cast(bytes, DType::i32);
  if (bits == 8) return words;
  // A view of an iota stays index arithmetic, whereas a product would be folded into a table to load.
  const Value shifts = slice(iota(bytes.graph(), 8), 0, 0, 8 / bits, bits);
  return merge_axes((unsqueeze(words, -1) >> shifts) & ((1 << bits) - 1), bytes.rank() - 1, 2);
}

Value dequantize_blocks(Value bytes, Value scales, Value zeros, int64_t bits, int64_t block_size, Value blocks) {
  const Value codes = unpack(bytes, bits);
  const auto spread = [&](Value values) {
    if (values.rank() != codes.rank())
      invalid("scales and zero points must have the rank of the data, {}", codes.rank());
    if (blocks) return take(values, codes.rank() - 1, pad_axis(blocks, 0, 0, codes.dim(-1) - blocks.dim(0), 0));
    return broadcast(per_block(values, codes.rank() - 1, block_size, codes.dim(-1)), codes.shape());
  };
  if (!zeros) return dequantize(codes, spread(scales), scalar(bytes.graph(), DType::f32, 1 << (bits - 1)));
  return dequantize(codes, spread(scales),
                    spread(is_float(zeros.dtype()) ? zeros : slice(unpack(zeros, bits), -1, 0, scales.dim(-1))));
}

}  // namespace weft::ops
