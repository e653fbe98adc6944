#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/math/small_floats.h"

namespace weft::ops {
namespace {

Value cast_to(Node& n, DType type) {
  using enum Rounding::Direction;
  const std::string mode = choice_attr(n, "round_mode", {"up", "down", "nearest"});
  const Rounding rounding{n.flag_attr("saturate", true), mode == "up" ? up : mode == "down" ? down : nearest};
  const Value x = n.input(0);
  const bool is_encoded = category(x.dtype()) == Category::encoded || category(type) == Category::encoded;
  return is_encoded ? convert(x, type, rounding) : strict_cast(x, type);
}

// Before opset 6 the type is given by name. These are in the order of their numbers.
Value cast_by_name(Node& n) {
  constexpr std::string_view kNames[] = {"FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
                                         "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  const std::string wanted = n.string_attr("to");
  for (int64_t i = 0; i < std::ssize(kNames); ++i) {
    if (const std::optional<DType> type = dtype_numbered(i + 1); type && kNames[i] == wanted) return cast_to(n, *type);
  }
  unsupported("there is no cast to {}; cast to a numeric type", quote(wanted));
}

constexpr Operator kOperators[] = {
    {"BitCast", 26, [](Node& n) { return bitcast(n.input(0), n.type_attr("to")); }},
    {"Cast", 1, cast_by_name},
    {"Cast", 6, [](Node& n) { return cast_to(n, n.type_attr("to")); }},
    {"CastLike", 15, [](Node& n) { return cast_to(n, n.input(1).dtype()); }},
};

}  // namespace

Family casts_operators() { return kOperators; }

}  // namespace weft::ops
