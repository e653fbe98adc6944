#include "ir/algebra/bounds.h"

#include <algorithm>

namespace weft::ir {
namespace {

// The most, or else the least, that an expression can be for any values of its variables.
std::optional<Expr> extreme(const Expr& a, bool is_most) {
  if (!a.has_variables()) return a;
  Expr bound = a.constant();
  for (const Term& term : a.terms()) {
    const bool varies = std::any_of(term.factors.begin(), term.factors.end(), [](auto& f) { return f->has_variables; });
    const bool takes_maxima = (term.coefficient > 0) == is_most;
    Expr value = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      if (varies && factor->minimum.value_or(-1) < 0) return std::nullopt;
      if (varies && !takes_maxima) {
        value = 0;
      } else if (!factor->has_variables) {
        value = value * Expr(factor);
      } else if (factor->maximum) {
        value = value * *factor->maximum;
      } else {
        return std::nullopt;
      }
    }
    bound = bound + value;
  }
  return bound;
}

}  // namespace

std::optional<Expr> upper_bound(const Expr& a) { return extreme(a, true); }

std::optional<int64_t> lower_bound(const Expr& a) {
  const std::optional<Expr> least = extreme(a, false);
  if (!least) return std::nullopt;
  int64_t bound = least->constant();
  for (const Term& term : least->terms()) {
    int64_t value = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      const int64_t minimum = factor->minimum.value_or(-1);
      if (value < 0 || minimum < 0 || (minimum > 0 && value > INT64_MAX / minimum)) return std::nullopt;
      value *= minimum;
    }
    if (bound > INT64_MAX - value) return std::nullopt;
    bound += value;
  }
  return bound;
}

bool surely_nonnegative(const Expr& a) {
  return a.is_constant() ? a.constant() >= 0 : lower_bound(a).value_or(-1) >= 0;
}

}  // namespace weft::ir
