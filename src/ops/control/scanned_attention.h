#pragma once

#include "ops/lowering/lowerer.h"

namespace weft::ops {

// Many exports spell linear attention as a Scan. If `step` is one token of it, this gives the Scan's final state and
// its outputs by the primitives. The inputs are scanned along axis 0.
std::optional<Results> as_linear_attention(const Lowerer::Formula& step, Value state,
                                           const std::vector<Value>& scanned);

}  // namespace weft::ops
