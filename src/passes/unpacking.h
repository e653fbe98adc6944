#pragma once

#include "ir/target.h"
#include "passes/rewrite.h"

namespace weft::passes {

// The short elementwise formulas of weights, such as dequantisation, whose results would not fit a binding. Kernels
// always compute them as they read, so only the weights count against their bindings.
NodeSet find_large_unpacking(const Nodes& inputs_first, const Limits& limits);

}  // namespace weft::passes
