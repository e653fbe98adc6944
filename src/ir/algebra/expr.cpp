#include "ir/algebra/expr.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"

namespace weft::ir {
namespace {

// Models use INT64_MAX for "to the end", so arithmetic wraps where it would overflow.
int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrapping_multiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// Graded lexicographic order, highest first, which long division relies on.
int compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size() ? -1 : 1;
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (a.factors[i]->hash != b.factors[i]->hash) return a.factors[i]->hash < b.factors[i]->hash ? -1 : 1;
  }
  return 0;
}

template <class AtomValue>
int64_t value_of(const Expr& expr, AtomValue atom_value) {
  int64_t sum = expr.constant();
  for (const Term& term : expr.terms()) {
    int64_t value = term.coefficient;
    for (const AtomRef& factor : term.factors) value = wrapping_multiply(value, atom_value(*factor));
    sum = wrapping_add(sum, value);
  }
  return sum;
}

void append_scaled(std::vector<Term>& terms, const Expr& expr, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : expr.terms()) terms.push_back({wrapping_multiply(term.coefficient, scale), term.factors});
}

std::string to_string(const Atom& atom) {
  if (!atom.name.empty()) return atom.name;
  const auto operand = [](const Expr& e) {
    return e.is_constant() || e.as_atom() != nullptr ? ir::to_string(e) : "(" + ir::to_string(e) + ")";
  };
  return format("({} {} {})", operand(atom.dividend), atom.kind == Atom::Kind::quotient ? '/' : '%',
                operand(atom.divisor));
}

}  // namespace

Expr::Expr(AtomRef atom) : Expr(0, {Term{1, {std::move(atom)}}}) {}

Expr::Expr(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  size_t kept = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (i + 1 < terms.size() && compare_factors(terms[i], terms[i + 1]) == 0) {
      terms[i + 1].coefficient = wrapping_add(terms[i + 1].coefficient, terms[i].coefficient);
    } else if (terms[i].coefficient != 0) {
      std::swap(terms[kept++], terms[i]);
    }
  }
  terms.resize(kept);
  if (kept != 0) terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
}

// Out of line, to keep the many formulas that pass sizes around small and quick to compile.
Expr::Expr(const Expr&) = default;
Expr::Expr(Expr&&) noexcept = default;
Expr& Expr::operator=(const Expr&) = default;
Expr& Expr::operator=(Expr&&) noexcept = default;
Expr::~Expr() = default;

Expr Expr::parameter(int64_t value) {
  const uint64_t hash = mix(UINT64_MAX, static_cast<uint64_t>(value));
  return Expr(std::make_shared<Atom>(Atom{Atom::Kind::parameter, false, hash, value, 0, {}, format("({})", value)}));
}

Expr Expr::variable(std::string name, const Expr& extent) {
  if (extent == 1) return 0;
  auto atom = std::make_shared<Atom>();
  atom->kind = Atom::Kind::variable;
  atom->has_variables = true;
  atom->hash = mix_all(extent.hash(), name);
  atom->minimum = 0;
  atom->maximum = extent - 1;
  atom->name = std::move(name);
  return Expr(std::move(atom));
}

const Atom* Expr::as_atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

bool Expr::has_variables() const {
  for (const Term& term : terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->has_variables) return true;
    }
  }
  return false;
}

uint64_t Expr::hash() const {
  uint64_t hash = mix(1, static_cast<uint64_t>(constant_));
  for (const Term& term : terms()) {
    hash = mix(hash, static_cast<uint64_t>(term.coefficient));
    for (const AtomRef& factor : term.factors) hash = mix(hash, factor->hash);
  }
  return hash;
}

int64_t Expr::hint() const {
  return value_of(*this, [](const Atom& atom) { return atom.hint; });
}

int64_t Expr::evaluate(std::span<const int64_t> symbol_values) const {
  return value_of(*this, [&](const Atom& atom) -> int64_t {
    if (atom.kind == Atom::Kind::symbol) return symbol_values[atom.symbol];
    if (atom.kind == Atom::Kind::parameter) return atom.hint;
    expect(atom.kind != Atom::Kind::variable, "sizes to be free of shader variables");
    const Expr dividend = atom.dividend.evaluate(symbol_values);
    const Expr divisor = std::max<int64_t>(atom.divisor.evaluate(symbol_values), 1);
    return (atom.kind == Atom::Kind::quotient ? dividend / divisor : dividend % divisor).constant();
  });
}

bool Expr::operator==(const Expr& other) const {
  if (constant_ != other.constant_ || terms().size() != other.terms().size()) return false;
  if (terms_ == other.terms_) return true;
  return std::equal(terms().begin(), terms().end(), other.terms().begin(), [](const Term& a, const Term& b) {
    return a.coefficient == b.coefficient && compare_factors(a, b) == 0;
  });
}

Expr operator+(const Expr& a, const Expr& b) {
  if (b == 0) return a;
  if (a == 0) return b;
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, 1);
  return {wrapping_add(a.constant(), b.constant()), std::move(terms)};
}

Expr operator-(const Expr& a, const Expr& b) {
  if (b == 0) return a;
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, -1);
  return {wrapping_add(a.constant(), wrapping_multiply(b.constant(), -1)), std::move(terms)};
}

Expr operator-(const Expr& a) { return Expr(0) - a; }

Expr operator*(const Expr& a, const Expr& b) {
  if (b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() && b.is_constant()) return wrapping_multiply(a.constant(), b.constant());
  constexpr size_t kMaxTerms = 4096;
  if (a.terms().size() * b.terms().size() > kMaxTerms) unsupported("a size is too complex; fix the free dimensions");
  std::vector<Term> terms;
  append_scaled(terms, a, b.constant());
  append_scaled(terms, b, a.constant());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term& term = terms.emplace_back(Term{wrapping_multiply(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors),
                 [](const AtomRef& x, const AtomRef& y) { return x->hash < y->hash; });
    }
  }
  return {wrapping_multiply(a.constant(), b.constant()), std::move(terms)};
}

Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

std::map<uint32_t, Expr> symbols_of(const Expr& a) {
  std::map<uint32_t, Expr> found;
  for (const Term& term : a.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->kind == Atom::Kind::symbol) found.emplace(factor->symbol, Expr(factor));
      found.merge(symbols_of(factor->dividend));
    }
  }
  return found;
}

Expr substitute(const Expr& a, std::span<const Expr> values) {
  Expr sum = a.constant();
  for (const Term& term : a.terms()) {
    Expr value = term.coefficient;
    for (const AtomRef& factor : term.factors) {
      const Expr dividend = substitute(factor->dividend, values);
      const Expr divisor = substitute(factor->divisor, values);
      value = value * (factor->kind == Atom::Kind::symbol      ? values[factor->symbol]
                       : factor->kind == Atom::Kind::quotient  ? dividend / divisor
                       : factor->kind == Atom::Kind::remainder ? dividend % divisor
                                                               : Expr(factor));
    }
    sum = sum + value;
  }
  return sum;
}

std::string to_string(const Expr& a) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    std::string number = std::to_string(coefficient);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (!text.empty() && coefficient < 0) number.erase(0, 1);
    text += factors.empty() ? number : number == "1" ? factors : number + "*" + factors;
  };
  for (const Term& term : a.terms()) {
    append(term.coefficient, join(term.factors, "*", [](const AtomRef& atom) { return to_string(*atom); }));
  }
  if (a.constant() != 0 || text.empty()) append(a.constant(), "");
  return text;
}

}  // namespace weft::ir
