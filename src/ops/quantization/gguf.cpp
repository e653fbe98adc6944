// DequantizePacked: the block formats of GGUF, each as a formula over a block's bytes.
#include <algorithm>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/math/small_floats.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

// The fields of every block at once. Each is [blocks, count]: whole numbers in int32, and the others in float32.
class BlockFields {
 public:
  explicit BlockFields(Value bytes) : bytes_(bytes) {}

  Value bytes(int64_t offset, int64_t count) const { return cast(raw(offset, count), DType::i32); }
  Value signed_bytes(int64_t offset, int64_t count) const {
    return cast(bitcast(raw(offset, count), DType::i8), DType::i32);
  }
  Value half(int64_t offset) const { return cast(bitcast(cast(pair(offset), DType::u16), DType::f16), DType::f32); }
  Value single(int64_t offset) const { return bitcast(pair(offset) | (pair(offset + 2) << 16), DType::f32); }
  Value small_floats(int64_t offset, int64_t count, DType type) const {
    return convert(bitcast(raw(offset, count), type), DType::f32);
  }

  // Codes of `bits` bits. Each run of `run` bytes gives all its lowest codes first, then the next higher, and so on.
  Value codes(int64_t offset, int64_t count, int64_t bits, int64_t run) const {
    const Value by_byte = split_axis(unpack(raw(offset, count), bits), 1, {count / run, run, 8 / bits});
    return merge_axes(transpose(by_byte), 1, 3);
  }

  // Each byte is a fraction of 256 whose first `digits` digits in base 3 are codes. All first digits come first.
  Value trits(int64_t offset, int64_t count, int64_t digits) const {
    const Value powers = constant(bytes_.graph(), HostTensor::from_integers(DType::i32, {5, 1}, {1, 3, 9, 27, 81}));
    return merge_axes((((unsqueeze(bytes(offset, count), 1) * slice(powers, 0, 0, digits)) & 255) * 3) >> 8, 1, 2);
  }

 private:
  Value raw(int64_t offset, int64_t count) const { return slice(bytes_, 1, offset, count); }
  Value pair(int64_t offset) const { return bytes(offset, 1) | (bytes(offset + 1, 1) << 8); }

  Value bytes_;
};

Value per_element(Value factors, Value elements) {
  return per_block(factors, 1, fixed(elements.dim(1) / factors.dim(1)), elements.dim(1));
}

// Each factor serves an equal share of the elements.
Value times(Value factors, Value elements) {
  return per_element(cast(factors, DType::f32), elements) * cast(elements, DType::f32);
}

Value less_floors(Value elements, Value floors) { return elements - per_element(floors, elements); }

Value levels(Value codes, const std::vector<double>& table) {
  return gather(constant(codes.graph(), HostTensor::from_reals(DType::f32, {std::ssize(table)}, table)), {codes});
}

Value nonlinear_levels(Value codes) {
  return levels(codes, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

// Twice the values of float4e2m1, so that the scale is halved and the smallest stays in range.
Value doubled_float4(Value codes) { return levels(codes, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}); }

Value five_bits(const BlockFields& b, int64_t offset) {
  return b.codes(offset + 4, 16, 4, 16) | (b.codes(offset, 4, 1, 1) << 4);
}

Value q2_k(const BlockFields& b) {
  const Value scales = b.bytes(0, 16);
  return less_floors(times(times(b.half(80), scales & 15), b.codes(16, 64, 2, 32)), times(b.half(82), scales >> 4));
}

Value q3_k(const BlockFields& b) {
  const Value scales = (b.codes(96, 8, 4, 8) | (b.codes(104, 4, 2, 4) << 4)) - 32;
  return times(times(b.half(108), scales), (b.codes(32, 64, 2, 32) | (b.codes(0, 32, 1, 32) << 2)) - 4);
}

// Twelve bytes hold eight scales and eight floors of six bits each.
Value with_six_bit_scales(const BlockFields& b, Value codes) {
  const auto numbers = [&](Value first, Value low) { return concat({first & 63, low | ((first >> 6) << 4)}, 1); };
  const Value scales = numbers(b.bytes(4, 4), b.bytes(12, 4) & 15),
              floors = numbers(b.bytes(8, 4), b.bytes(12, 4) >> 4);
  return less_floors(times(times(b.half(0), scales), codes), times(b.half(2), floors));
}

Value q6_k(const BlockFields& b) {
  const Value codes = b.codes(0, 128, 4, 64) | (b.codes(128, 64, 2, 32) << 4);
  return times(times(b.half(208), b.signed_bytes(192, 16)), codes - 32);
}

Value iq4_xs(const BlockFields& b) {
  const Value scales = (b.codes(4, 4, 4, 1) | (b.codes(2, 2, 2, 1) << 4)) - 32;
  return times(times(b.half(0), scales), nonlinear_levels(b.codes(8, 128, 4, 16)));
}

Value tq1_0(const BlockFields& b) {
  return times(b.half(52), concat({b.trits(0, 32, 5), b.trits(32, 16, 5), b.trits(48, 4, 4)}, 1) - 1);
}

// The scale is 2^(exponent - 128), also for the exponent that float8e8m0 keeps for NaN.
Value mxfp4(const BlockFields& b) {
  const Value exponent = b.bytes(0, 1);
  const Value bits = select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23);
  return times(bitcast(bits, DType::f32), doubled_float4(b.codes(1, 16, 4, 16)));
}

// The scales are float8e4m3fn without a sign. Of its two codes for NaN, the first means zero and the other 480.
Value nvfp4(const BlockFields& b) {
  const Value given = abs(b.small_floats(0, 4, DType::f8e4m3fn));
  const Value scales = select(equal(b.bytes(0, 4), 127), 0, select(equal(b.bytes(0, 4), 255), 480, given));
  return times(scales * 0.5, doubled_float4(b.codes(4, 32, 4, 8)));
}

struct BlockFormat {
  std::string_view name;
  int64_t elements, bytes;
  Value (*decode)(const BlockFields&);
};

using Fields = const BlockFields&;
constexpr BlockFormat kBlockFormats[] = {
    {"gguf:q1_0", 128, 18, [](Fields b) { return times(b.half(0), b.codes(2, 16, 1, 1) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](Fields b) { return times(b.half(0), b.codes(2, 16, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](Fields b) { return times(b.half(0), b.codes(2, 16, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](Fields b) { return times(b.half(0), b.codes(4, 16, 4, 16)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](Fields b) { return times(b.half(0), five_bits(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](Fields b) { return times(b.half(0), five_bits(b, 4)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](Fields b) { return times(b.half(0), b.signed_bytes(2, 32)); }},
    {"gguf:q8_1", 32, 36, [](Fields b) { return times(b.half(0), b.signed_bytes(4, 32)); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](Fields b) { return with_six_bit_scales(b, b.codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](Fields b) { return with_six_bit_scales(b, b.codes(48, 128, 4, 32) | (b.codes(16, 32, 1, 32) << 4)); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](Fields b) { return times(b.single(0), b.signed_bytes(4, 256)); }},
    {"gguf:iq4_nl", 32, 18, [](Fields b) { return times(b.half(0), nonlinear_levels(b.codes(2, 16, 4, 16))); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](Fields b) { return times(b.half(64), b.codes(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

Value dequantize_packed(Node& n) {
  const std::string wanted = n.string_attr("format");
  const BlockFormat* layout = std::ranges::find(kBlockFormats, wanted, &BlockFormat::name);
  if (layout == std::end(kBlockFormats))
    unsupported("the format {} is not implemented; quantize to one without a codebook, such as gguf:q4_k",
                quote(wanted));
  const Extents shape = n.ints_attr("shape");
  const int64_t blocks = element_count(shape) / layout->elements;
  if (shape.empty() || shape.back() % layout->elements != 0)
    malformed("shape is [{}]; its last size must be a multiple of {}", join(shape, ", "), layout->elements);
  const Value x = n.input(0);
  if (x.dtype() != DType::u8) invalid("the blocks are {}; they must be uint8", name(x.dtype()));
  check_shape("the input", x, {blocks * layout->bytes});
  const Value y = layout->decode(BlockFields(reshape(x, {blocks, layout->bytes})));
  return convert(reshape(y, {shape.begin(), shape.end()}), n.type_attr("output_dtype", DType::f32));
}

constexpr Operator kOperators[] = {{"DequantizePacked", 29, dequantize_packed}};

}  // namespace

Family gguf_operators() { return kOperators; }

}  // namespace weft::ops
