#pragma once

#include <unordered_map>

#include "ir/algebra/expr.h"

namespace weft::ir {

// Names a quotient or a remainder.
uint64_t division_hash(const Expr& a, const Expr& b, Atom::Kind kind);

// While one lives, its thread remembers the divisions that it has worked out. They are most of the time that printing
// kernels takes, and a model's layers repeat them. All the expressions must be of one set of symbols.
class DivisionMemo {
 public:
  DivisionMemo();
  DivisionMemo(const DivisionMemo&) = delete;
  DivisionMemo& operator=(const DivisionMemo&) = delete;
  ~DivisionMemo();

  using Divide = Expr (*)(const Expr& a, const Expr& b, Atom::Kind kind);
  // What `divide` gives, or gave before.
  static Expr recall(const Expr& a, const Expr& b, Atom::Kind kind, Divide divide);

 private:
  DivisionMemo* outer_;
  std::unordered_map<uint64_t, Expr> results_;
};

}  // namespace weft::ir
