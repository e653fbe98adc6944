#include "ir/algebra/symbols.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/math.h"

namespace weft::ir {
namespace {

using Test = Guard::Test;

constexpr int kMaxAtoms = 160;

Symbols* symbols_in(const Expr& value) {
  for (const Term& term : value.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->owner != nullptr) return factor->owner;
    }
  }
  return nullptr;
}

void assume(const Expr& value, Test test) {
  if (Symbols* symbols = symbols_in(value)) symbols->assume({value, test});
}

// Takes one from `allowance` for each atom, nested ones included, and stops when it runs out.
bool has_more_atoms(const Expr& a, int& allowance) {
  for (const Term& term : a.terms()) {
    for (const AtomRef& factor : term.factors) {
      --allowance;
      if (allowance < 0 || has_more_atoms(factor->dividend, allowance) || has_more_atoms(factor->divisor, allowance))
        return true;
    }
  }
  return false;
}

// A product of a few dimensions is not long, however many terms it has: reshapes need to see its factors.
bool is_long(const Expr& a) {
  constexpr size_t kFew = 4;
  int allowance = kMaxAtoms;
  if (has_more_atoms(a, allowance)) return true;
  if (a.terms().size() <= kFew) return false;
  std::unordered_set<uint64_t> atoms;
  for (const Term& term : a.terms()) {
    for (const AtomRef& factor : term.factors) atoms.insert(factor->hash);
  }
  return atoms.size() > kFew;
}

// No size comes near the constants that stand for "to the end".
bool is_endless(const Dim& a) { return a.constant() >= (1LL << 62) || a.constant() <= -(1LL << 62); }

int64_t latest_symbol(const Expr& a) {
  int64_t latest = -1;
  for (const Term& term : a.terms()) {
    for (const AtomRef& factor : term.factors) {
      latest = factor->kind == Atom::Kind::symbol
                   ? std::max<int64_t>(latest, factor->symbol)
                   : std::max({latest, latest_symbol(factor->dividend), latest_symbol(factor->divisor)});
    }
  }
  return latest;
}

}  // namespace

bool is_equal(const Dim& a, const Dim& b) {
  if (a == b) return true;
  const bool equal = a.hint() == b.hint();
  if (is_endless(a) || is_endless(b) || surely_less(a, b) || surely_less(b, a)) return equal;
  assume(a - b, equal ? Test::zero : Test::nonzero);
  return equal;
}

bool is_less(const Dim& a, const Dim& b) {
  const bool less = a.hint() < b.hint();
  if (is_endless(a) || is_endless(b) || (a.is_constant() && b.is_constant())) return less;
  const Expr margin = less ? b - a - 1 : a - b;
  if (!surely_nonnegative(margin)) assume(margin, Test::nonnegative);
  return less;
}

bool prefers_at_most(const Dim& a, const Dim& b) {
  const bool is_so = a.hint() <= b.hint();
  const Expr margin = is_so ? b - a : a - b - 1;
  if (Symbols* symbols = symbols_in(margin)) symbols->prefer({margin, Test::nonnegative});
  return is_so;
}

bool specializes_for_at_most(const Dim& a, const Dim& b) {
  return a.hint() <= b.hint() ? is_at_most(a, b) : prefers_at_most(a, b);
}

bool specializes_for_at_most(const Dim& a, const Dim& b, const Dim& bearable) {
  const Symbols* symbols = symbols_in(a);
  if (symbols == nullptr || !symbols->is_general) return specializes_for_at_most(a, b);
  return prefers_at_most(a, b) && is_at_most(a, bearable);
}

// A tie takes the side that larger sizes would take, so that the guard lasts.
Dim smaller(const Dim& a, const Dim& b) {
  const bool first = a.hint() == b.hint() ? !b.is_constant() : a.hint() < b.hint();
  return first ? (is_at_most(a, b) ? a : b) : (is_at_most(b, a) ? b : a);
}

Dim larger(const Dim& a, const Dim& b) {
  const bool first = a.hint() == b.hint() ? b.is_constant() : a.hint() > b.hint();
  return first ? (is_at_most(b, a) ? a : b) : (is_at_most(a, b) ? b : a);
}

int64_t fixed(const Dim& a) {
  assume(a - a.hint(), Test::zero);
  return a.hint();
}

// The constant and the common factor stay in view, so that sizes which differ only in those share a symbol.
Dim abbreviated(const Dim& a) {
  Symbols* symbols = symbols_in(a);
  if (symbols == nullptr || !is_long(a)) return a;
  int64_t scale = 0;
  for (const Term& term : a.terms()) {
    if (term.coefficient == INT64_MIN) return a;
    scale = std::gcd(scale, term.coefficient);
  }
  if ((a - a.constant()).hint() < 0) scale = -scale;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  for (Term& term : terms) term.coefficient /= scale;
  const Expr value(0, std::move(terms));
  return value.hint() < 0 ? a : symbols->define(value) * scale + a.constant();
}

bool Guard::holds(std::span<const int64_t> symbol_values) const {
  const int64_t actual = value.evaluate(symbol_values);
  return test == Test::zero ? actual == 0 : test == Test::nonzero ? actual != 0 : actual >= 0;
}

Dim Symbols::add(std::string name, int64_t hint, std::optional<int64_t> minimum) {
  const auto position = static_cast<uint32_t>(hints_.size());
  // Aliases refer to symbols by position, so they hold only while symbols come in the same order as before.
  if (position >= names_before_restart_.size() || names_before_restart_[position] != name)
    aliases_before_restart_.clear();
  hints_.push_back(hint);
  names_.push_back(name);

  auto atom = std::make_shared<Atom>();
  atom->hash = mix(0, position);
  atom->hint = hint;
  atom->minimum = minimum;
  atom->name = std::move(name);
  atom->symbol = position;
  atom->owner = this;
  const Expr symbol(std::move(atom));
  if (minimum) assume({symbol - *minimum, Test::nonnegative});

  Expr spelling = symbol;
  if (const auto alias = aliases_before_restart_.find(position); alias != aliases_before_restart_.end()) {
    const Expr earlier = substitute(alias->second, spellings_);
    if (earlier.hint() == hint && !is_long(earlier)) {
      spelling = earlier;
      assume({symbol - earlier, Test::zero});
    }
  }
  return spellings_.emplace_back(std::move(spelling));
}

Dim Symbols::define(const Expr& value) {
  if (const auto known = defined_.find(value.hash()); known != defined_.end()) return known->second;
  const size_t symbol = hints_.size();
  definitions_.push_back({symbol, value});
  return defined_[value.hash()] = add(format("size{}", symbol), value.hint(), std::min<int64_t>(value.hint(), 1));
}

void Symbols::assume(const Guard& guard) {
  if (!guard_hashes_.insert(mix(guard.value.hash(), static_cast<uint64_t>(guard.test))).second) return;
  guards_.push_back(guard);
  if (guard.test == Test::zero) note_alias(guard.value);
}

void Symbols::prefer(const Guard& guard) {
  if (preference_hashes_.insert(guard.value.hash()).second) preferences_.push_back(guard);
}

void Symbols::note_alias(const Expr& zero) {
  if (int allowance = kMaxAtoms; has_more_atoms(zero, allowance)) return;
  const int64_t latest = latest_symbol(zero);
  for (const Term& term : zero.terms()) {
    const AtomRef& atom = term.factors.front();
    if (term.factors.size() != 1 || atom->kind != Atom::Kind::symbol || atom->symbol != latest) continue;
    const Expr rest = zero - Expr(atom) * term.coefficient;
    if (std::abs(term.coefficient) == 1 && latest_symbol(rest) < latest && !is_long(rest))
      aliases_.emplace(atom->symbol, rest * -term.coefficient);
  }
}

void Symbols::restart() {
  Symbols fresh;
  fresh.names_before_restart_ = std::move(names_);
  fresh.aliases_before_restart_ = std::move(aliases_);
  *this = std::move(fresh);
}

}  // namespace weft::ir
