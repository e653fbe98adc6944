#pragma once

#include "passes/rewrite.h"

// Long rows as several rounds of kernels over pieces of them. Both work along the last axis.
namespace weft::passes {

Value scan_in_pieces(Value x, Reduction how);
Value argsort_in_pieces(Value keys);

}  // namespace weft::passes
