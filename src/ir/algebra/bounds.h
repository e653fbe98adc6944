#pragma once

#include "ir/algebra/expr.h"

namespace weft::ir {

// The most that an expression can be for any values of its variables, as an expression of symbols.
std::optional<Expr> upper_bound(const Expr& a);
// The least that it can be for any values of its variables and symbols.
std::optional<int64_t> lower_bound(const Expr& a);

}  // namespace weft::ir
