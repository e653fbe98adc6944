#pragma once

#include "passes/graph_tools.h"

// Long rows as several rounds of kernels over blocks of them. Both work along the last axis.
namespace weft::passes {

Value scan_in_blocks(Value x, Reduction how);
Value argsort_in_blocks(Value keys);

}  // namespace weft::passes
