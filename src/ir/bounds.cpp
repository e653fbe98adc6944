#include "ir/bounds.h"

#include <algorithm>

namespace weft::ir {

std::optional<Expr> upper_bound(const Expr& a) {
  if (!a.has_variables()) return a;
  Expr bound = a.constant();
  for (const Term& term : a.terms()) {
    const bool varies = std::any_of(term.factors.begin(), term.factors.end(), [](auto& f) { return f->has_variables; });
    Expr value = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      if (varies && factor->minimum.value_or(-1) < 0) return std::nullopt;
      if (factor->has_variables && term.coefficient > 0 && !factor->maximum) return std::nullopt;
      value = value * (!factor->has_variables ? Expr(factor) : term.coefficient > 0 ? *factor->maximum : Expr(0));
    }
    bound = bound + value;
  }
  return bound;
}

std::optional<int64_t> lower_bound(const Expr& a) {
  const std::optional<Expr> negated = upper_bound(-a);
  if (!negated) return std::nullopt;
  const Expr least = -*negated;
  int64_t bound = least.constant();
  for (const Term& term : least.terms()) {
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
