#include "kernels/scalar_code.h"

#include <array>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "ir/scalar_functions.h"

namespace weft::kernels {
namespace {

using namespace ir;

bool is_wide_integer(DType type) { return is_integer(type) && bit_width(type) == 64; }

// A function's WGSL for each kind of register. Where one is left out, the one before it serves.
struct Spelling {
  Fn fn;
  const char* f32 = nullptr;
  const char* i32 = nullptr;
  const char* u32 = nullptr;
  const char* i64 = nullptr;
  const char* u64 = nullptr;
};

constexpr Spelling kSpellings[] = {
    {Fn::neg, "-{0}", "0 - {0}", "0u - {0}", "neg64({0})"},
    {Fn::abs, "abs({0})", nullptr, nullptr, "abs64({0})", "{0}"},
    {Fn::exp, "exp({0})"},
    {Fn::log, "real_log({0})"},
    {Fn::sqrt, "sqrt({0})"},
    {Fn::sin, "quarter_sine({0}, 0)"},
    {Fn::cos, "quarter_sine({0}, 1)"},
    {Fn::atan, "real_atan({0})"},
    {Fn::tanh, "real_tanh({0})"},
    {Fn::erf, "real_erf({0})"},
    {Fn::floor, "floor({0})"},
    {Fn::ceil, "ceil({0})"},
    {Fn::round, "round({0})"},
    {Fn::is_nan, "is_nan({0})"},
    {Fn::bit_not, "~{0}"},
    {Fn::add, "{0} + {1}", nullptr, nullptr, "add64({0}, {1})"},
    {Fn::sub, "{0} - {1}", nullptr, nullptr, "add64({0}, neg64({1}))"},
    {Fn::mul, "{0} * {1}", nullptr, nullptr, "mul64({0}, {1})"},
    {Fn::div, "{0} / {1}", "quotient_i32({0}, {1})", "quotient_u32({0}, {1})", "divide_i64({0}, {1}).xy",
     "divide_u64({0}, {1}).xy"},
    {Fn::precise_div, "precise_quotient({0}, {1})"},
    {Fn::rem, "real_remainder({0}, {1})", "select({0} - quotient_i32({0}, {1}) * {1}, 0, {1} == 0)",
     "{0} % max({1}, 1u)", "divide_i64({0}, {1}).zw", "divide_u64({0}, {1}).zw"},
    {Fn::pow, "real_pow({0}, {1})", "power_i32({0}, {1})", "power_u32({0}, {1})", "power_i64({0}, {1})",
     "power_u64({0}, {1})"},
    {Fn::min, "real_min({0}, {1})", "min({0}, {1})", nullptr, "select({0}, {1}, less_i64({1}, {0}))",
     "select({0}, {1}, less_u64({1}, {0}))"},
    {Fn::max, "real_max({0}, {1})", "max({0}, {1})", nullptr, "select({0}, {1}, less_i64({0}, {1}))",
     "select({0}, {1}, less_u64({0}, {1}))"},
    {Fn::bit_and, "{0} & {1}"},
    {Fn::bit_or, "{0} | {1}"},
    {Fn::bit_xor, "{0} ^ {1}"},
    {Fn::shift_left, nullptr, "select(0, {0} << (u32({1}) & 31u), u32({1}) < 32u)",
     "select(0u, {0} << ({1} & 31u), {1} < 32u)", "shift_left64({0}, {1})"},
    {Fn::shift_right, nullptr, "{0} >> min(u32({1}), 31u)", "select(0u, {0} >> ({1} & 31u), {1} < 32u)",
     "shift_right_i64({0}, {1})", "shift_right_u64({0}, {1})"},
    {Fn::equal, "{0} == {1}", nullptr, nullptr, "all({0} == {1})"},
    {Fn::less, "{0} < {1}", nullptr, nullptr, "less_i64({0}, {1})", "less_u64({0}, {1})"},
    {Fn::less_equal, "{0} <= {1}", nullptr, nullptr, "!less_i64({1}, {0})", "!less_u64({1}, {0})"},
    {Fn::below, "{0} < {1}"},
};

const char* pattern_for(Fn fn, DType type) {
  size_t column = is_float(type) ? 0 : (is_wide_integer(type) ? 3 : 1) + (is_signed(type) ? 0 : 1);
  for (const Spelling& spelling : kSpellings) {
    if (spelling.fn != fn) continue;
    const std::array patterns = {spelling.f32, spelling.i32, spelling.u32, spelling.i64, spelling.u64};
    while (column > 0 && patterns[column] == nullptr) --column;
    if (patterns[column] != nullptr) return patterns[column];
  }
  fail(ErrorKind::internal, "internal error: {} has no WGSL for {}", scalar_function(fn).name, name(type));
}

// Integers narrower than their registers wrap.
std::string wrapped(DType type, const std::string& value) {
  const int bits = bit_width(type);
  if (!is_integer(type) || bits >= 32) return value;
  return is_signed(type) ? format("((({0}) << {1}u) >> {1}u)", value, 32 - bits)
                         : format("(({}) & {}u)", value, (1U << bits) - 1);
}

std::string convert(DType from, DType to, const std::string& x);

std::string from_float64(DType to, const std::string& x) {
  if (to == DType::boolean) return format("!f64_is_zero({})", x);
  if (is_float(to)) return format("f64_to_f32({}, {})", x, to != DType::f32);
  return convert(DType::i64, to, format("f64_to_64({})", x));
}

std::string to_float64(DType from, const std::string& x) {
  if (is_float(from)) return format("f32_to_f64({})", x);
  return format("{}64_to_f64({})", from == DType::u64 ? 'u' : 'i', convert(from, DType::i64, x));
}

std::string convert(DType from, DType to, const std::string& x) {
  if (from == DType::f64) return from_float64(to, x);
  if (to == DType::f64) return to_float64(from, x);
  if (to == DType::boolean && is_float(from)) return format("(bitcast<u32>({}) << 1u) != 0u", x);  // NaN is true.
  if (to == DType::boolean)
    return is_wide_integer(from) ? format("any({} != vec2u())", x) : format("{} != {}()", x, register_type(from));
  if (is_wide_integer(to)) {
    if (is_wide_integer(from)) return x;
    if (is_float(from)) return format("f32_to_64({})", x);
    return is_signed(from) ? format("vec2u(u32({0}), u32({0} >> 31u))", x) : format("vec2u(u32({}), 0u)", x);
  }
  if (is_float(to) && is_wide_integer(from)) return format("{}64_to_f32({})", is_signed(from) ? 'i' : 'u', x);
  if (is_float(to)) return is_float(from) ? x : format("f32({})", x);
  const std::string word = is_wide_integer(from)                ? x + ".x"
                           : is_float(from) && to != DType::u32 ? format("i32({})", x)
                                                                : x;
  return wrapped(to, format("{}({})", register_type(to), word));
}

std::string call_on_booleans(Fn fn, const std::string& a, const std::string& b) {
  if (fn == Fn::bit_not) return "!" + a;
  if (fn == Fn::bit_and || fn == Fn::min || fn == Fn::mul) return a + " & " + b;
  if (fn == Fn::bit_or || fn == Fn::max || fn == Fn::add) return a + " | " + b;
  const std::array numbers = {format("u32({})", a), format("u32({})", b)};
  return format("bool({})", call(fn, DType::u32, DType::u32, numbers));
}

}  // namespace

std::string_view register_type(DType type) {
  if (bit_width(type) == 64) return "vec2u";
  return is_float(type) ? "f32" : type == DType::boolean ? "bool" : is_signed(type) ? "i32" : "u32";
}

std::string literal(const HostTensor& scalar) {
  const DType type = scalar.dtype();
  const uint64_t bits = scalar.bits(0);
  if (bit_width(type) == 64) return format("vec2u({}u, {}u)", static_cast<uint32_t>(bits), bits >> 32U);
  if (is_float(type)) {
    const auto value = static_cast<float>(scalar.real(0));
    // WGSL has no literal for infinity or NaN, and shader compilers round decimals near the ends of the range badly.
    const bool is_ordinary = value == 0 ? !std::signbit(value) : std::abs(value) > 1e-30F && std::abs(value) < 1e30F;
    return is_ordinary ? format("{}f", value) : format("float_from_bits({:#x}u)", std::bit_cast<uint32_t>(value));
  }
  if (type == DType::boolean) return bits != 0 ? "true" : "false";
  return is_signed(type) ? format("i32({})", scalar.integer(0)) : format("{}u", bits);
}

std::string from_bits(DType type, const std::string& bits) {
  switch (type) {
    case DType::f32:
      return format("bitcast<f32>({})", bits);
    case DType::f16:
      return format("unpack2x16float({}).x", bits);
    case DType::bf16:
      return format("bitcast<f32>({} << 16u)", bits);
    case DType::boolean:
      return format("({} != 0u)", bits);
    default:
      return register_type(type) == "i32" ? wrapped(type, format("i32({})", bits)) : bits;
  }
}

std::string to_bits(DType type, const std::string& value) {
  switch (type) {
    case DType::f32:
      return format("bitcast<u32>({})", value);
    case DType::f16:
      return format("f16_bits({}, 0.0)", value);
    case DType::bf16:
      return format("bf16_bits({})", value);
    default:
      break;
  }
  if (bit_width(type) == 64) return value;
  return is_signed(type) && bit_width(type) < 32 ? format("(u32({}) & {}u)", value, (1U << bit_width(type)) - 1)
                                                 : format("u32({})", value);
}

std::string call(Fn fn, DType operand_type, DType result_type, std::span<const std::string> operands) {
  const std::string& a = operands.front();
  const std::string& b = operands.back();
  if (fn == Fn::cast || fn == Fn::strict_cast) return convert(operand_type, result_type, a);
  if (fn == Fn::bitcast) return from_bits(result_type, to_bits(operand_type, a));
  if (fn == Fn::select) return format("select({}, {}, {})", b, operands[1], a);
  if (operand_type == DType::boolean) return call_on_booleans(fn, a, b);
  if (operand_type == DType::f64) {
    const Fn routine = fn == Fn::precise_div ? Fn::div : fn == Fn::below ? Fn::less : fn;
    return format("f64_{}({})", scalar_function(routine).name, join(operands, ", "));
  }
  return wrapped(result_type, format(fmt::runtime(pattern_for(fn, operand_type)), a, b));
}

std::string precise_call(Fn fn, std::span<const std::string> operands) {
  return format("precise_{}({})", fn == Fn::sqrt ? "root" : "quotient", join(operands, ", "));
}

std::string rounded(DType type, const std::string& value) { return format("round_to_{}({})", name(type), value); }

std::string combine(Reduction how, DType type, const std::string& a, const std::string& b) {
  return call(combiner(how), type, type, std::array{a, b});
}

}  // namespace weft::kernels
