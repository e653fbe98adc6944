#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace weft::ir {

// Element types, numbered as in ONNX's TensorProto.
enum class DType : uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
};

// How arithmetic treats a type. 16-bit floats are computed in f32. `encoded` types (8- and 4-bit floats) are only
// moved and bitcast: operators spell out their conversions.
enum class Category : uint8_t { floating, signed_integer, unsigned_integer, boolean, encoded };

Category category(DType type);
// Types under 8 bits are packed, lowest bits first, as in ONNX.
int bit_width(DType type);
// ORT's and NumPy's spelling: "float32", "int64", "bool".
std::string_view name(DType type);
std::optional<DType> dtype_named(std::string_view name);
std::optional<DType> dtype_numbered(int64_t onnx_number);

inline bool is_float(DType type) { return category(type) == Category::floating; }
inline bool is_16_bit_float(DType type) { return type == DType::f16 || type == DType::bf16; }
// The type that sums of `type` are kept in.
inline DType at_least_f32(DType type) { return is_16_bit_float(type) ? DType::f32 : type; }
inline bool is_signed(DType type) { return category(type) == Category::signed_integer; }
inline bool is_integer(DType type) { return is_signed(type) || category(type) == Category::unsigned_integer; }
inline uint64_t byte_size(DType type, int64_t elements) {
  return (static_cast<uint64_t>(elements) * bit_width(type) + 7) / 8;
}

}  // namespace weft::ir
