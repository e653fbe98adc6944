#pragma once

#include "ops/node.h"

namespace weft::ops {

// The weights of a MatMulNBits, as [stack..., N, K] in the type of its input.
Value nbits_weights(Node& n, const Shape& stack);

}  // namespace weft::ops
