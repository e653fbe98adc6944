#pragma once

#include "ir/target.h"
#include "passes/graph_tools.h"

namespace weft::passes {

// The steps that kernels always do as they read: removing the zero point from bytes, picking a matmul's matrices from
// a stack, dequantising the weights of products and lookups, and other short formulas of weights whose results would
// not fit a binding. So their operands get bindings before an epilogue's do.
NodeSet find_unpacking(const Nodes& inputs_first, const Limits& limits);

}  // namespace weft::passes
