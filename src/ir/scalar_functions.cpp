#include "ir/scalar_functions.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace weft::ir {
namespace {

using I = int64_t;
using U = uint64_t;

bool less(I a, I b, DType type) { return is_signed(type) ? a < b : U(a) < U(b); }

I divide(I a, I b, DType type) {
  if (b == 0) return 0;
  if (!is_signed(type)) return I(U(a) / U(b));
  return b == -1 ? I(0 - U(a)) : a / b;
}

I remainder(I a, I b, DType type) { return b == 0 ? 0 : I(U(a) - U(divide(a, b, type)) * U(b)); }

I power(I base, I exponent, DType type) {
  if (less(exponent, 0, type) && base != 1 && base != -1) return 0;
  U result = 1;
  for (U factor = U(base), bits = U(exponent); bits != 0; bits >>= 1U, factor *= factor) {
    if ((bits & 1U) != 0) result *= factor;
  }
  return I(result);
}

I shift_right(I a, I b, DType type) {
  if (is_signed(type)) return a >> std::min<U>(U(b), 63);
  return U(b) < 64 ? I(U(a) >> U(b)) : 0;
}

constexpr ScalarFunction kFunctions[] = {
    {Fn::cast, "cast"},
    {Fn::strict_cast, "strict_cast"},
    {Fn::bitcast, "bitcast"},
    {Fn::neg, "neg", [](double a, double) { return -a; }, [](I a, I, DType) { return I(0 - U(a)); }},
    {Fn::abs, "abs", [](double a, double) { return std::abs(a); },
     [](I a, I, DType type) { return less(a, 0, type) ? I(0 - U(a)) : a; }},
    {Fn::exp, "exp", [](double a, double) { return std::exp(a); }},
    {Fn::log, "log", [](double a, double) { return std::log(a); }},
    {Fn::sqrt, "sqrt", [](double a, double) { return std::sqrt(a); }},
    {Fn::sin, "sin", [](double a, double) { return std::sin(a); }},
    {Fn::cos, "cos", [](double a, double) { return std::cos(a); }},
    {Fn::atan, "atan", [](double a, double) { return std::atan(a); }},
    {Fn::tanh, "tanh", [](double a, double) { return std::tanh(a); }},
    {Fn::erf, "erf", [](double a, double) { return std::erf(a); }},
    {Fn::floor, "floor", [](double a, double) { return std::floor(a); }},
    {Fn::ceil, "ceil", [](double a, double) { return std::ceil(a); }},
    {Fn::round, "round", [](double a, double) { return std::nearbyint(a); }},
    {Fn::is_nan, "is_nan", [](double a, double) { return std::isnan(a) ? 1.0 : 0.0; }, nullptr, true},
    {Fn::bit_not, "not", nullptr, [](I a, I, DType type) { return type == DType::boolean ? I(a == 0) : I(~U(a)); }},
    {Fn::add, "add", [](double a, double b) { return a + b; }, [](I a, I b, DType) { return I(U(a) + U(b)); }},
    {Fn::sub, "sub", [](double a, double b) { return a - b; }, [](I a, I b, DType) { return I(U(a) - U(b)); }},
    {Fn::mul, "mul", [](double a, double b) { return a * b; }, [](I a, I b, DType) { return I(U(a) * U(b)); }},
    {Fn::div, "div", [](double a, double b) { return a / b; }, divide},
    {Fn::precise_div, "precise_div", [](double a, double b) { return a / b; }},
    {Fn::rem, "rem", [](double a, double b) { return std::fmod(a, b); }, remainder},
    {Fn::pow, "pow", [](double a, double b) { return std::pow(a, b); }, power},
    {Fn::min, "min", [](double a, double b) { return std::isnan(b) || b < a ? b : a; },
     [](I a, I b, DType type) { return less(b, a, type) ? b : a; }},
    {Fn::max, "max", [](double a, double b) { return std::isnan(b) || a < b ? b : a; },
     [](I a, I b, DType type) { return less(a, b, type) ? b : a; }},
    {Fn::bit_and, "and", nullptr, [](I a, I b, DType) { return I(U(a) & U(b)); }},
    {Fn::bit_or, "or", nullptr, [](I a, I b, DType) { return I(U(a) | U(b)); }},
    {Fn::bit_xor, "xor", nullptr, [](I a, I b, DType) { return I(U(a) ^ U(b)); }},
    {Fn::shift_left, "shift_left", nullptr, [](I a, I b, DType) { return U(b) < 64 ? I(U(a) << U(b)) : 0; }},
    {Fn::shift_right, "shift_right", nullptr, shift_right},
    {Fn::equal, "equal", [](double a, double b) { return a == b ? 1.0 : 0.0; },
     [](I a, I b, DType) { return I(a == b); }, true},
    {Fn::less, "less", [](double a, double b) { return a < b ? 1.0 : 0.0; },
     [](I a, I b, DType type) { return I(less(a, b, type)); }, true},
    {Fn::less_equal, "less_equal", [](double a, double b) { return a <= b ? 1.0 : 0.0; },
     [](I a, I b, DType type) { return I(!less(b, a, type)); }, true},
    {Fn::below, "below", [](double a, double b) { return a < b ? 1.0 : 0.0; }, nullptr, true},
    {Fn::before_splice, "before_splice", nullptr, [](I a, I b, DType) { return I(a < b); }, true},
    {Fn::select, "select"},
};

}  // namespace

const ScalarFunction& scalar_function(Fn fn) {
  const ScalarFunction& function = kFunctions[static_cast<size_t>(fn)];
  expect(function.fn == fn, "the scalar functions in the order of their enum");
  return function;
}

Fn combiner(Reduction how) {
  expect(how != Reduction::replace, "a reduction that combines");
  return how == Reduction::sum       ? Fn::add
         : how == Reduction::product ? Fn::mul
         : how == Reduction::min     ? Fn::min
                                     : Fn::max;
}

HostTensor neutral_element(Reduction how, DType type) {
  HostTensor element(type, {});
  if (how == Reduction::product) element.set_integer(0, 1);
  if (how != Reduction::min && how != Reduction::max) return element;
  const U top_bit = U{1} << U(bit_width(type) - 1);
  if (is_float(type)) {
    element.set_real(0, how == Reduction::min ? INFINITY : -INFINITY);
  } else if (is_signed(type)) {
    element.set_bits(0, how == Reduction::min ? top_bit - 1 : top_bit);
  } else if (how == Reduction::min) {
    element.set_integer(0, -1);
  }
  return element;
}

}  // namespace weft::ir
