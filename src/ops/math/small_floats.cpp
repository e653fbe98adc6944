#include "ops/math/small_floats.h"

#include <cmath>

namespace weft::ops {
namespace {

// Of float32.
constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;
constexpr uint32_t kInfinity = 0x7f800000;
constexpr uint32_t kNan = 0x7fc00000;

// Codes are given without their sign.
struct Format {
  int fraction_bits, bias;
  uint32_t sign;
  uint32_t largest;
  uint32_t overflow;  // Infinity, or NaN where there is none.
  uint32_t nan;

  bool nan_replaces_negative_zero() const { return overflow == sign; }
  int dropped_bits() const { return kFractionBits - fraction_bits; }
  // The difference between the exponent fields, in place.
  uint32_t rebias() const { return static_cast<uint32_t>(kExponentBias - bias) << kFractionBits; }
  double smallest() const { return std::ldexp(1.0, 1 - bias - fraction_bits); }
};

Format format_of(DType type) {
  switch (type) {
    case DType::f8e4m3fn:
      return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
    case DType::f8e4m3fnuz:
      return {3, 8, 0x80, 0x7f, 0x80, 0x80};
    case DType::f8e5m2:
      return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz:
      return {2, 16, 0x80, 0x7f, 0x80, 0x80};
    default:  // float4e2m1 always saturates, and turns NaN into -0.
      return {1, 1, 0x8, 0x7, 0x7, 0x8};
  }
}

DType code_type(DType type) { return bit_width(type) == 8 ? DType::u8 : DType::u4; }

Value decode(Value code, const Format& format) {
  const Value magnitude = code & (format.sign - 1);
  const Value subnormal = bitcast(cast(magnitude, DType::f32) * format.smallest(), DType::u32);
  Value bits = select(magnitude < (1 << format.fraction_bits), subnormal,
                      (magnitude << format.dropped_bits()) + format.rebias());
  if (format.nan_replaces_negative_zero()) {
    bits = select(equal(code, format.nan), kNan, bits);
  } else if (format.overflow > format.largest) {
    bits = select(magnitude > format.largest, kNan, bits);
    if (format.overflow != format.nan) bits = select(equal(magnitude, format.overflow), kInfinity, bits);
  }
  return select(code >= format.sign, bits | 0x80000000, bits);
}

Value encode(Value bits, const Format& format, bool saturate) {
  const int dropped = format.dropped_bits();
  const Value size = bits & 0x7fffffff;
  const Value to_even = ((size >> dropped) & 1) + ((1 << (dropped - 1)) - 1);
  const Value subnormal = cast(round(bitcast(size, DType::f32) * (1 / format.smallest())), DType::u32);
  Value code =
      select(size < format.rebias() + (1U << kFractionBits), subnormal, (size + to_even - format.rebias()) >> dropped);
  code = select(code > format.largest, saturate ? format.largest : format.overflow, code);
  code = select(size > kInfinity, format.nan, code);
  const Value is_negative = bits >= 0x80000000;
  return select(format.nan_replaces_negative_zero() ? is_negative & (code > 0) : is_negative, code | format.sign, code);
}

// float8e8m0 is an exponent alone, from 2^-127 up, and 255 is NaN.
Value decode_exponent(Value code) {
  return select(equal(code, 255), kNan, max(code << kFractionBits, 1 << (kFractionBits - 1)));
}

Value encode_exponent(Value bits, Rounding rounding) {
  using enum Rounding::Direction;
  const Value size = bits & 0x7fffffff;
  const int carry = rounding.direction == up        ? (1 << kFractionBits) - 1
                    : rounding.direction == nearest ? 1 << (kFractionBits - 1)
                                                    : 0;
  const Value code = select(size <= 1 << (kFractionBits - 1), 0, (size + carry) >> kFractionBits);
  return select(size > kInfinity, 255, min(code, rounding.saturate ? 254 : 255));
}

}  // namespace

Value convert(Value x, DType type, Rounding rounding) {
  const DType from = x.dtype();
  if (from == type) return x;
  if (category(from) == Category::encoded) {
    const Value code = cast(bitcast(x, code_type(from)), DType::u32);
    x = bitcast(from == DType::f8e8m0 ? decode_exponent(code) : decode(code, format_of(from)), DType::f32);
  }
  if (category(type) != Category::encoded) return cast(x, type);
  const Value bits = bitcast(cast(x, DType::f32), DType::u32);
  const Value code =
      type == DType::f8e8m0 ? encode_exponent(bits, rounding) : encode(bits, format_of(type), rounding.saturate);
  return bitcast(cast(code, code_type(type)), type);
}

}  // namespace weft::ops
