#include "ops/arguments.h"
#include "ops/families.h"
#include "ops/small_floats.h"

namespace weft::ops {
namespace {

// A narrowing cast rounds only if its result is stored. A model that casts straight back wants the rounding.
Value with_rounding_kept(Value x, DType type) {
  const ir::Node& node = *x.node();
  const bool was_narrowed =
      node.op == Op::elementwise && node.fn == Fn::cast && is_float(node.dtype) && bit_width(node.dtype) == 16;
  return was_narrowed && is_float(type) && type != x.dtype() ? bitcast(bitcast(x, DType::u16), x.dtype()) : x;
}

Value cast_to(Node& n, DType type) {
  using enum Rounding::Direction;
  const std::string mode = choice_attr(n, "round_mode", {"up", "down", "nearest"});
  const Rounding rounding{n.flag_attr("saturate", true), mode == "up" ? up : mode == "down" ? down : nearest};
  return convert(with_rounding_kept(n.input(0), type), type, rounding);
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
