#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/math/small_floats.h"

namespace weft::ops {
namespace {

// The second operand. Before opset 7 it broadcasts only on request, and may be aligned with any axis of the first.
Value second(Node& n) {
  const Value a = n.input(0), b = n.input(1);
  if (n.opset() >= 7) return b;
  n.ignore_attr("broadcast");
  if (!n.has_attr("axis")) return b;
  const int axis = a.axis(n.int_attr("axis"));
  if (axis + b.rank() > a.rank()) invalid("input 1 does not fit into input 0 from axis {} on", axis);
  return placed(b, axis, a.rank());
}

template <Fn kFunction>
Value unary(Node& n) {
  return apply(kFunction, n.input(0));
}

template <Fn kFunction>
Value binary(Node& n) {
  return apply(kFunction, n.input(0), second(n));
}

Value combined(Node& n, Fn function, Value (*prepare)(Value) = [](Value x) { return x; }) {
  Value result = prepare(n.input(0));
  for (size_t i = 1; i < n.input_count(); ++i) result = apply(function, result, prepare(n.input(i)));
  return result;
}

Value mean(Node& n) {
  return cast(combined(n, Fn::add, widened) / static_cast<double>(n.input_count()), n.input(0).dtype());
}

Value power(Node& n) {
  const Value base = n.input(0), exponent = second(n);
  if (base.dtype() == exponent.dtype()) return pow(base, exponent);
  const Value real = cast(pow(as_float(base), cast(as_float(exponent), as_float(base).dtype())), base.dtype());
  if (is_float(base.dtype())) return real;
  // Truncating an inexact real power would turn 2 ** 3 into 7.
  const Value whole = pow(base, cast(exponent, base.dtype()));
  return is_float(exponent.dtype()) ? select(equal(floor(exponent), exponent), whole, real) : whole;
}

// With fmod the result has the sign of the dividend, and otherwise that of the divisor.
Value mod(Node& n) {
  const Value divisor = n.input(1);
  const Value rest = n.input(0) % divisor;
  if (n.flag_attr("fmod") || category(rest.dtype()) == Category::unsigned_integer) return rest;
  if (is_float(rest.dtype())) {
    const Value zero = select(divisor < 0, scalar(n.graph(), rest.dtype(), -0.0), 0);
    return select(equal(rest, 0), zero, select((rest < 0) ^ (divisor < 0), rest + divisor, rest));
  }
  const Value for_positive = select(rest < 0, rest + divisor, rest);
  // For sizes, asking whether the rest is above zero would guard on divisibility.
  if (const std::optional<HostTensor> known = uniform_value(divisor); known && known->real(0) > 0) return for_positive;
  return select(divisor < 0, select(rest > 0, rest + divisor, rest), for_positive);
}

// With a weight, input 2 is projected to the gate.
Value gated_add(Node& n) {
  if (!n.has_input(3)) return n.input(0) + n.input(1) * n.input(2);
  const Value gate = sigmoid(widened(matrix_product(n.input(2), input_of_rank(n, 3, 2))));
  return n.input(0) + n.input(1) * cast(gate, n.input(1).dtype());
}

Value sign(Node& n) {
  const Value x = n.input(0);
  return select(x > 0, 1, select(x < 0, -1, x));
}

Value clip(Node& n) {
  Value x = n.input(0);
  if (n.opset() < 11) {
    if (n.has_attr("min")) x = max(x, n.float_attr("min"));
    return n.has_attr("max") ? min(x, n.float_attr("max")) : x;
  }
  if (n.has_input(1)) x = max(x, scalar_input(n, 1));
  return n.has_input(2) ? min(x, scalar_input(n, 2)) : x;
}

Value bit_shift(Node& n) {
  const bool left = choice_attr(n, "direction", {"LEFT", "RIGHT"}) == "LEFT";
  return left ? n.input(0) << n.input(1) : n.input(0) >> n.input(1);
}

Value decoded(Value x) { return x.dtype() == DType::f64 ? x : convert(x, DType::f32); }

Value is_inf(Node& n) {
  const Value x = decoded(n.input(0));
  const auto wanted = [&](std::string_view side) {
    return scalar(n.graph(), DType::boolean, n.flag_attr(side, true) ? 1 : 0);
  };
  const Value bits = bitcast(x, x.dtype() == DType::f64 ? DType::i64 : DType::i32);
  return is_infinite(x) & select(bits < 0, wanted("detect_negative"), wanted("detect_positive"));
}

constexpr Operator kOperators[] = {
    {"Abs", 1, unary<Fn::abs>},
    {"Add", 1, binary<Fn::add>},
    {"And", 1, binary<Fn::bit_and>},
    {"BiasAdd", 1, [](Node& n) { return n.input(0) + n.input(1) + n.input(2); }, kMicrosoft},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, binary<Fn::bit_and>},
    {"BitwiseNot", 18, unary<Fn::bit_not>},
    {"BitwiseOr", 18, binary<Fn::bit_or>},
    {"BitwiseXor", 18, binary<Fn::bit_xor>},
    {"Ceil", 1, unary<Fn::ceil>},
    {"Clip", 1, clip},
    {"Div", 1, binary<Fn::div>},
    {"Equal", 1, binary<Fn::equal>},
    {"Floor", 1, unary<Fn::floor>},
    {"GatedAdd", 1, gated_add, kMicrosoft},
    {"Greater", 1, [](Node& n) { return n.input(0) > second(n); }},
    {"GreaterOrEqual", 12, [](Node& n) { return n.input(0) >= n.input(1); }},
    {"IsInf", 10, is_inf},
    {"IsNaN", 9, [](Node& n) { return is_nan(decoded(n.input(0))); }},
    {"Less", 1, binary<Fn::less>},
    {"LessOrEqual", 12, binary<Fn::less_equal>},
    {"Max", 1, [](Node& n) { return combined(n, Fn::max); }},
    {"Mean", 1, mean},
    {"Min", 1, [](Node& n) { return combined(n, Fn::min); }},
    {"Mod", 10, mod},
    {"Mul", 1, binary<Fn::mul>},
    {"Neg", 1, unary<Fn::neg>},
    {"Not", 1, unary<Fn::bit_not>},
    {"Or", 1, binary<Fn::bit_or>},
    {"Pow", 1, power},
    {"Reciprocal", 1, [](Node& n) { return 1 / n.input(0); }},
    {"Round", 11, unary<Fn::round>},
    {"Sign", 9, sign},
    {"Sqrt", 1, unary<Fn::sqrt>},
    {"Sub", 1, binary<Fn::sub>},
    {"Sum", 1, [](Node& n) { return combined(n, Fn::add); }},
    {"Where", 9, [](Node& n) { return select(n.input(0), n.input(1), n.input(2)); }},
    {"Xor", 1, binary<Fn::bit_xor>},
};

}  // namespace

Family arithmetic_operators() { return kOperators; }

}  // namespace weft::ops
