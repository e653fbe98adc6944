#include "kir/scalars.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/error.h"
#include "ir/scalar_functions.h"

namespace weft::kir {
namespace {

using ir::DType, ir::Fn;

constexpr Type kWords = kU32.vector(2);

bool is_wide_integer(DType type) { return is_integer(type) && bit_width(type) == 64; }

// The operator, built-in or library function for each kind of type. Where one is left out, the one before it serves.
struct Spelling {
  Fn fn;
  const char *real = nullptr, *i32 = nullptr, *u32 = nullptr, *i64 = nullptr, *u64 = nullptr;
};

constexpr Spelling kSpellings[] = {
    {Fn::neg, "-", nullptr, "neg_u32", "neg64"},
    {Fn::abs, "abs", nullptr, nullptr, "abs64", "abs"},
    {Fn::exp, "exp"},
    {Fn::log, "real_log"},
    {Fn::sqrt, "sqrt"},
    {Fn::sin, "real_sin"},
    {Fn::cos, "real_cos"},
    {Fn::atan, "real_atan"},
    {Fn::tanh, "real_tanh"},
    {Fn::erf, "real_erf"},
    {Fn::floor, "floor"},
    {Fn::ceil, "ceil"},
    {Fn::round, "round"},
    {Fn::is_nan, "is_nan"},
    {Fn::bit_not, "~"},
    {Fn::add, "+", nullptr, nullptr, "add64"},
    {Fn::sub, "-", nullptr, nullptr, "sub64"},
    {Fn::mul, "*", nullptr, nullptr, "mul64"},
    {Fn::div, "/", "quotient_i32", "quotient_u32", "quotient_i64", "quotient_u64"},
    {Fn::precise_div, "precise_quotient"},
    {Fn::rem, "real_remainder", "remainder_i32", "remainder_u32", "remainder_i64", "remainder_u64"},
    {Fn::pow, "real_pow", "power_i32", "power_u32", "power_i64", "power_u64"},
    {Fn::min, "real_min", "min", nullptr, "min_i64", "min_u64"},
    {Fn::max, "real_max", "max", nullptr, "max_i64", "max_u64"},
    {Fn::bit_and, "&"},
    {Fn::bit_or, "|"},
    {Fn::bit_xor, "^"},
    {Fn::shift_left, nullptr, "shift_left_i32", "shift_left_u32", "shift_left64"},
    {Fn::shift_right, nullptr, "shift_right_i32", "shift_right_u32", "shift_right_i64", "shift_right_u64"},
    {Fn::equal, "==", nullptr, nullptr, "equal64"},
    {Fn::less, "<", nullptr, nullptr, "less_i64", "less_u64"},
    {Fn::less_equal, "<=", nullptr, nullptr, "less_equal_i64", "less_equal_u64"},
    {Fn::below, "<"},
    {Fn::before_splice, "<"},
};

const char* spelling_of(Fn fn, DType type) {
  size_t column = is_float(type) ? 0 : (is_wide_integer(type) ? 3 : 1) + (is_signed(type) ? 0 : 1);
  const Spelling& row = *std::ranges::find(kSpellings, fn, &Spelling::fn);
  const std::array names = {row.real, row.i32, row.u32, row.i64, row.u64};
  while (column > 0 && names[column] == nullptr) --column;
  expect(names[column] != nullptr, "a spelling for each function");
  return names[column];
}

// Integers narrower than their registers wrap.
Value wrapped(DType type, const Value& value) {
  const int bits = bit_width(type);
  if (!is_integer(type) || bits >= 32) return value;
  return is_signed(type) ? value << (32 - bits) >> (32 - bits) : value & ((1 << bits) - 1);
}

Value cast_value(DType from, DType to, const Value& x) {
  if (from == DType::f64) {
    if (to == DType::boolean) return ~call("f64_is_zero", kBool, {x});
    if (is_float(to)) return call("f64_to_f32", kF32, {x, boolean(to != DType::f32)});
    return cast_value(DType::i64, to, call("f64_to_64", kWords, {x}));
  }
  if (to == DType::f64) {
    if (is_float(from)) return call("f32_to_f64", kWords, {x});
    return call(from == DType::u64 ? "u64_to_f64" : "i64_to_f64", kWords, {cast_value(from, DType::i64, x)});
  }
  if (to == DType::boolean) {
    // By its bits, so that NaN is true.
    const Value bits = is_float(from) ? bitcast(x, kU32) << 1 : is_wide_integer(from) ? x.lane(0) | x.lane(1) : x;
    return operation("!=", {bits, construct(bits.type())});
  }
  if (is_wide_integer(to)) {
    if (is_wide_integer(from)) return x;
    if (is_float(from)) return call("f32_to_64", kWords, {x});
    return vector_of({convert(x, kU32), is_signed(from) ? convert(x >> 31, kU32) : 0});
  }
  if (is_float(to) && is_wide_integer(from)) return call(is_signed(from) ? "i64_to_f32" : "u64_to_f32", kF32, {x});
  if (is_float(to)) return convert(x, kF32);
  const Value word = is_wide_integer(from) ? x.lane(0) : is_float(from) && to != DType::u32 ? convert(x, kI32) : x;
  return wrapped(to, convert(word, register_type(to)));
}

Value compute_on_booleans(Fn fn, const Value& a, const Value& b) {
  if (fn == Fn::bit_not) return ~a;
  if (fn == Fn::bit_and || fn == Fn::min || fn == Fn::mul) return a & b;
  if (fn == Fn::bit_or || fn == Fn::max || fn == Fn::add) return a | b;
  if (fn == Fn::neg || fn == Fn::abs) return a;
  return convert(compute(fn, DType::u32, DType::u32, {convert(a, kU32), convert(b, kU32)}), kBool);
}

}  // namespace

Type register_type(DType type) {
  if (bit_width(type) == 64) return kWords;
  return is_float(type) ? kF32 : type == DType::boolean ? kBool : is_signed(type) ? kI32 : kU32;
}

Value literal(const ir::HostTensor& scalar) {
  const DType type = scalar.dtype();
  const uint64_t bits = scalar.bits(0);
  if (bit_width(type) == 64) return vector_of({literal(kU32, bits & UINT32_MAX), literal(kU32, bits >> 32U)});
  if (is_float(type)) return real(static_cast<float>(scalar.real(0)));
  return literal(register_type(type), is_signed(type) ? static_cast<uint32_t>(scalar.integer(0)) : bits);
}

Value from_bits(DType type, const Value& bits) {
  if (type == DType::f16) return call("unpack2x16float", kF32.vector(2), {bits}).lane(0);
  if (type == DType::f32 || type == DType::bf16) return bitcast(type == DType::f32 ? bits : bits << 16, kF32);
  if (type == DType::boolean) return operation("!=", {bits, 0});
  return register_type(type) == kI32 ? wrapped(type, convert(bits, kI32)) : bits;
}

Value to_bits(DType type, const Value& value) {
  if (type == DType::f32) return bitcast(convert(value, kF32), kU32);
  if (type == DType::f16) return call("f16_bits", kU32, {convert(value, kF32), real(0)});
  if (type == DType::bf16) return call("bf16_bits", kU32, {value});
  if (bit_width(type) == 64) return value;
  const Value word = convert(value, kU32);
  return is_signed(type) && bit_width(type) < 32 ? word & ((1 << bit_width(type)) - 1) : word;
}

Value compute(Fn fn, DType operand_type, DType result_type, const Values& operands) {
  const Value &a = operands.front(), &b = operands.back();
  if (fn == Fn::cast || fn == Fn::strict_cast) return cast_value(operand_type, result_type, a);
  if (fn == Fn::bitcast) return from_bits(result_type, to_bits(operand_type, a));
  if (fn == Fn::select) return select(a, operands[1], b);
  if (operand_type == DType::boolean) return compute_on_booleans(fn, a, b);
  const Type type = scalar_function(fn).gives_bool ? kBool : a.type();
  if (operand_type == DType::f64) {
    const Fn routine = fn == Fn::precise_div ? Fn::div : fn == Fn::below ? Fn::less : fn;
    return call(format("f64_{}", scalar_function(routine).name), type, operands);
  }
  const char* name = spelling_of(fn, operand_type);
  return wrapped(result_type, std::isalpha(name[0]) != 0 ? call(name, type, operands) : operation(name, operands));
}

Value compute_precisely(Fn fn, const Values& operands) {
  return call(fn == Fn::sqrt ? "precise_root" : "precise_quotient", kF32, operands);
}

Value rounded(DType type, const Value& value) { return call(format("round_to_{}", name(type)), kF32, {value}); }

Value combine(ir::Reduction how, DType type, const Value& a, const Value& b) {
  return compute(combiner(how), type, type, {a, b});
}

}  // namespace weft::kir
