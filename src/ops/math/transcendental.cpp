#include <numbers>

#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

template <Value (*kFunction)(Value)>
Value in_float(Node& n) {
  return cast(kFunction(as_float(n.input(0))), n.input(0).dtype());
}

// A log-softmax that was exported step by step keeps its small log-probabilities too.
Value logarithm(Value x) {
  const auto reduces = [&](const ir::Node* node, Reduction how) {
    return node->op == Op::reduce && node->reduction() == how && node->reduced_axes() == x.node()->reduced_axes();
  };
  if (!reduces(x.node(), Reduction::sum) || !is_call_of(x.node()->inputs[0], Fn::exp)) return log(x);
  const ir::Node* shifted = x.node()->inputs[0]->inputs[0];
  if (!is_call_of(shifted, Fn::sub) || shifted->inputs[1]->op != Op::view) return log(x);
  const ir::Node* top = shifted->inputs[1]->inputs[0];
  const bool is_shifted = reduces(top, Reduction::max) && top->inputs[0] == shifted->inputs[0] &&
                          broadcast(top, shifted->shape).node() == shifted->inputs[1];
  return is_shifted ? log_sum_exp_shifted(shifted, x.node()->reduced_axes()) : log(x);
}

Value tan(Value x) { return sin(x) / cos(x); }

// Half-angle forms, which never divide by zero.
Value asin(Value x) { return 2 * atan(x / (1 + sqrt((1 - x) * (1 + x)))); }

Value acos(Value x) {
  const Value angle = 2 * atan(sqrt((1 - abs(x)) / (1 + abs(x))));
  return piecewise(x, 0, std::numbers::pi - angle, angle);
}

Value sinh(Value x) { return 0.5 * (expm1(x) - expm1(-x)); }

Value cosh(Value x) { return 0.5 * (exp(x) + exp(-x)); }

Value asinh(Value x) {
  const Value a = abs(x);
  const Value y = piecewise(a, 1e9, log1p(a + a * a / (1 + sqrt(1 + a * a))), log(a) + std::numbers::ln2);
  return piecewise(x, 0, -y, y);
}

Value acosh(Value x) { return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)); }

Value atanh(Value x) { return 0.5 * (log1p(x) - log1p(-x)); }

constexpr Operator kOperators[] = {
    {"Acos", 7, in_float<acos>},    {"Acosh", 9, in_float<acosh>},   {"Asin", 7, in_float<asin>},
    {"Asinh", 9, in_float<asinh>},  {"Atan", 7, in_float<atan>},     {"Atanh", 9, in_float<atanh>},
    {"Cos", 7, in_float<cos>},      {"Cosh", 9, in_float<cosh>},     {"Erf", 9, in_float<erf>},
    {"Exp", 1, in_float<exp>},      {"Log", 1, in_float<logarithm>}, {"Sin", 7, in_float<sin>},
    {"Sinh", 9, in_float<sinh>},    {"Tan", 7, in_float<tan>},       {"Tanh", 1, in_float<tanh>},
    {"Expm1", 29, in_float<expm1>}, {"Log1p", 29, in_float<log1p>},
};

}  // namespace

Family transcendental_operators() { return kOperators; }

}  // namespace weft::ops
