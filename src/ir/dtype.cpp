#include "ir/dtype.h"

#include <array>

namespace weft::ir {
namespace {

struct Traits {
  std::string_view name;
  int bits = 0;
  Category category = Category::encoded;
};

using enum Category;
constexpr std::array<Traits, 27> kTraits = {{
    {},
    {"float32", 32, floating},
    {"uint8", 8, unsigned_integer},
    {"int8", 8, signed_integer},
    {"uint16", 16, unsigned_integer},
    {"int16", 16, signed_integer},
    {"int32", 32, signed_integer},
    {"int64", 64, signed_integer},
    {},  // string
    {"bool", 8, boolean},
    {"float16", 16, floating},
    {"float64", 64, floating},
    {"uint32", 32, unsigned_integer},
    {"uint64", 64, unsigned_integer},
    {},  // complex64
    {},  // complex128
    {"bfloat16", 16, floating},
    {"float8e4m3fn", 8, encoded},
    {"float8e4m3fnuz", 8, encoded},
    {"float8e5m2", 8, encoded},
    {"float8e5m2fnuz", 8, encoded},
    {"uint4", 4, unsigned_integer},
    {"int4", 4, signed_integer},
    {"float4e2m1", 4, encoded},
    {"float8e8m0", 8, encoded},
    {"uint2", 2, unsigned_integer},
    {"int2", 2, signed_integer},
}};

const Traits& traits(DType type) { return kTraits[static_cast<size_t>(type)]; }

}  // namespace

Category category(DType type) { return traits(type).category; }
int bit_width(DType type) { return traits(type).bits; }
std::string_view name(DType type) { return traits(type).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t number = 0; number < kTraits.size(); ++number) {
    if (kTraits[number].bits != 0 && kTraits[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

std::optional<DType> dtype_numbered(int64_t onnx_number) {
  if (onnx_number < 0 || onnx_number >= static_cast<int64_t>(kTraits.size())) return std::nullopt;
  if (kTraits[static_cast<size_t>(onnx_number)].bits == 0) return std::nullopt;
  return static_cast<DType>(onnx_number);
}

}  // namespace weft::ir
