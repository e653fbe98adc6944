// Division of polynomials. Known ranges let most divisions in index arithmetic vanish.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/algebra/bounds.h"
#include "ir/algebra/division_memo.h"

namespace weft::ir {
namespace {

Expr monomial(int64_t coefficient, std::vector<AtomRef> factors) {
  return factors.empty() ? Expr(coefficient) : Expr(0, {Term{coefficient, std::move(factors)}});
}

bool by_hash(const AtomRef& a, const AtomRef& b) { return a->hash < b->hash; }

struct Division {
  Expr quotient, remainder;
};

Division divide_numbers(int64_t a, int64_t b) {
  if (b <= 0)
    invalid("a size that others are divided by is {}; check the shapes and attributes, which may overflow", b);
  return a % b < 0 ? Division{a / b - 1, a % b + b} : Division{a / b, a % b};
}

// Long division: takes out of `a` every multiple of `b` that its terms show.
Division split_multiples(const Expr& a, const Expr& b) {
  const Term lead = b.is_constant() ? Term{b.constant(), {}} : b.terms().front();
  Division result{0, a};
  if (b.is_constant()) {
    result.quotient = divide_numbers(a.constant(), b.constant()).quotient;
    result.remainder = a - result.quotient * b;
  }
  for (size_t i = 0; i < result.remainder.terms().size();) {
    const Term& term = result.remainder.terms()[i];
    if (term.coefficient % lead.coefficient != 0 ||
        !std::includes(term.factors.begin(), term.factors.end(), lead.factors.begin(), lead.factors.end(), by_hash)) {
      ++i;
      continue;
    }
    std::vector<AtomRef> rest;
    std::set_difference(term.factors.begin(), term.factors.end(), lead.factors.begin(), lead.factors.end(),
                        std::back_inserter(rest), by_hash);
    const Expr step = monomial(term.coefficient / lead.coefficient, std::move(rest));
    result = {result.quotient + step, result.remainder - step * b};
  }
  return result;
}

// The largest monomial that divides both the term and all of `b`.
Expr common_factor(const Term& term, const Expr& b) {
  int64_t coefficient = std::gcd(term.coefficient, b.constant());
  std::vector<AtomRef> factors = b.constant() == 0 ? term.factors : std::vector<AtomRef>();
  for (const Term& other : b.terms()) {
    coefficient = std::gcd(coefficient, other.coefficient);
    std::vector<AtomRef> shared;
    std::set_intersection(factors.begin(), factors.end(), other.factors.begin(), other.factors.end(),
                          std::back_inserter(shared), by_hash);
    factors = std::move(shared);
  }
  const bool positive = std::all_of(factors.begin(), factors.end(), [](auto& f) { return f->minimum.value_or(0) > 0; });
  return monomial(coefficient, positive ? std::move(factors) : std::vector<AtomRef>());
}

bool surely_within(const Expr& a, const Expr& extent) {
  if (!surely_nonnegative(a)) return false;
  // Taking the bound first leaves far fewer terms to subtract.
  const std::optional<Expr> most = extent.has_variables() ? a : upper_bound(a);
  return most && surely_less(*most, extent);
}

Symbols* owner_of(const Expr& a) {
  for (const Term& term : a.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->owner != nullptr) return factor->owner;
    }
  }
  return nullptr;
}

Expr division_atom(Atom::Kind kind, const Expr& a, const Expr& b) {
  auto atom = std::make_shared<Atom>();
  atom->kind = kind;
  atom->has_variables = a.has_variables();
  atom->hash = division_hash(a, b, kind);
  atom->owner = owner_of(a) != nullptr ? owner_of(a) : owner_of(b);
  atom->dividend = a;
  atom->divisor = b;
  const Division hints = divide_numbers(a.hint(), std::max<int64_t>(b.hint(), 1));
  if (kind == Atom::Kind::remainder) {
    atom->hint = hints.remainder.constant();
    atom->minimum = 0;
    atom->maximum = b - 1;
  } else {
    atom->hint = hints.quotient.constant();
    if (const auto least = lower_bound(a); least && *least >= 0)
      atom->minimum = b.is_constant() ? *least / b.constant() : 0;
    if (const auto most = upper_bound(a); most && atom->has_variables) atom->maximum = *most / b;
  }
  return Expr(std::move(atom));
}

Expr divide(const Expr& a, const Expr& b, Atom::Kind kind) {
  const bool wants_quotient = kind == Atom::Kind::quotient;
  const auto pick = [&](const Division& both) { return wants_quotient ? both.quotient : both.remainder; };
  if (a.is_constant() && b.is_constant()) return pick(divide_numbers(a.constant(), b.constant()));
  if (surely_within(a, b)) return pick({0, a});

  auto [whole, rest] = split_multiples(a, b);
  if (rest == 0 || surely_within(rest, b)) return pick({whole, rest});
  if (surely_within(rest + b, b)) return pick({whole - 1, rest + b});
  if (!b.is_constant() && !surely_nonnegative(rest)) {
    whole = 0;
    rest = a;
  }
  if (!wants_quotient) whole = 0;

  // (g*u + v) / (g*c) is u / c when v is below g. This is what shows the four lanes of a vector to be neighbours.
  for (const Term& term : rest.terms()) {
    const Expr g = common_factor(term, b);
    if (g == 1) continue;
    const auto [u, v] = split_multiples(rest, g);
    if (!surely_within(v, g)) continue;
    const Expr part = divide(u, split_multiples(b, g).quotient, kind);
    return wants_quotient ? whole + part : part * g + v;
  }

  // Nested divisions all take the form (x / a) % b.
  if (const Atom* inner = rest.as_atom()) {
    if (inner->kind == Atom::Kind::quotient && wants_quotient) return whole + inner->dividend / (inner->divisor * b);
    if (inner->kind == Atom::Kind::remainder) {
      const auto [ratio, leftover] = split_multiples(inner->divisor, b);
      if (leftover == 0) return wants_quotient ? whole + inner->dividend / b % ratio : inner->dividend % b;
    }
  }
  return whole + division_atom(kind, rest, b);
}

int count_divisions(const Expr& a) {
  int count = 0;
  for (const Term& term : a.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->has_variables && factor->kind != Atom::Kind::variable) count += 1 + count_divisions(factor->dividend);
    }
  }
  return count;
}

auto count_subtractions(const Expr& a) {
  return std::count_if(a.terms().begin(), a.terms().end(), [](const Term& term) { return term.coefficient < 0; });
}

// Spells one remainder as x - d * (x / d), where that cancels against a quotient. It must cancel whole: a difference of
// large terms would hide the range of the result.
std::optional<Expr> recombine_once(const Expr& a) {
  const int divisions = count_divisions(a);
  if (divisions < 2) return std::nullopt;
  for (const Term& term : a.terms()) {
    for (size_t i = 0; i < term.factors.size(); ++i) {
      const Atom& atom = *term.factors[i];
      if (atom.kind != Atom::Kind::remainder || !atom.has_variables) continue;
      std::vector<AtomRef> others = term.factors;
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
      const Expr spelled = atom.dividend - atom.dividend / atom.divisor * atom.divisor;
      Expr candidate = a + monomial(term.coefficient, std::move(others)) * (spelled - Expr(term.factors[i]));
      if (count_divisions(candidate) < divisions && count_subtractions(candidate) <= count_subtractions(a))
        return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace

Expr operator/(const Expr& a, const Expr& b) {
  return b == 1 ? a : DivisionMemo::recall(a, b, Atom::Kind::quotient, divide);
}
Expr operator%(const Expr& a, const Expr& b) {
  return b == 1 ? Expr(0) : DivisionMemo::recall(a, b, Atom::Kind::remainder, divide);
}

Expr recombine(Expr a) {
  while (std::optional<Expr> simpler = recombine_once(a)) a = std::move(*simpler);
  return a;
}

}  // namespace weft::ir
