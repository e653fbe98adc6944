#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weft::ir {

class Symbols;
struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient;
  std::vector<AtomRef> factors;  // Sorted by hash, never empty.
};

// An integer polynomial in canonical form. One algebra serves for tensor sizes, whose atoms are symbols, and for index
// arithmetic in kernels, which adds loop variables.
class Expr {
 public:
  Expr(int64_t constant = 0) : constant_(constant) {}  // NOLINT: implicit
  explicit Expr(AtomRef atom);
  Expr(int64_t constant, std::vector<Term> terms);
  Expr(const Expr&);
  Expr(Expr&&) noexcept;
  Expr& operator=(const Expr&);
  Expr& operator=(Expr&&) noexcept;
  ~Expr();

  // A shader's variable that ranges over [0, extent).
  static Expr variable(std::string name, const Expr& extent);

  // A value that is the same in every call, which shaders still read from a uniform. It must not be negative.
  static Expr parameter(int64_t value);

  bool is_constant() const { return terms_ == nullptr; }
  // The constant term.
  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }
  // The atom, if the expression is nothing else.
  const Atom* as_atom() const;
  bool has_variables() const;
  uint64_t hash() const;

  // The value in the call being compiled. Code that branches on it must not affect results: see symbols.h.
  int64_t hint() const;
  int64_t evaluate(std::span<const int64_t> symbol_values) const;

  // Whether the two are spelled alike, which implies equality. `is_equal` in symbols.h asks about values.
  bool operator==(const Expr& other) const;

 private:
  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  enum class Kind : uint8_t { symbol, variable, parameter, quotient, remainder };

  Kind kind = Kind::symbol;
  bool has_variables = false;
  uint64_t hash = 0;
  int64_t hint = 0;
  std::optional<int64_t> minimum;
  std::optional<Expr> maximum;  // Free of variables.
  std::string name;             // Of a symbol or variable.
  uint32_t symbol = 0;          // A symbol's position among the symbol values.
  Symbols* owner = nullptr;     // Of any symbol within.
  Expr dividend, divisor;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
// Division rounds down, and the divisor must be positive.
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr ceil_div(const Expr& a, const Expr& b);
Expr product(std::span<const Expr> factors);

// Proofs from the ranges of the atoms: false means "not known".
bool surely_nonnegative(const Expr& a);
inline bool surely_less(const Expr& a, const Expr& b) { return surely_nonnegative(b - a - 1); }
// Folds (x / d) * d + x % d back into x, which undoes the index arithmetic of a reshape and its inverse.
Expr recombine(Expr a);

// The symbols within, by their positions.
std::map<uint32_t, Expr> symbols_of(const Expr& a);
// Replaces symbol i by values[i].
Expr substitute(const Expr& a, std::span<const Expr> values);
std::string to_string(const Expr& a);

using Dim = Expr;
using Shape = std::vector<Dim>;

}  // namespace weft::ir
