#pragma once

#include "ir/build.h"

// Greedy non-maximum suppression, which is sequential and so cannot be a formula over the other primitives.
namespace weft::ir {

// Walks each of L lists of N boxes in order, and keeps a box unless its intersection over union with a kept one is
// above `threshold`. Gives int32 [L, limit]: the positions of the first boxes kept, then -1.
//   boxes      float32 [L, N, 4]  the low corner, then the high corner
//   counts     int32 [L]          how many boxes at the front of each list take part
//   threshold  a float32 scalar
Value suppress(Value boxes, Value counts, Value threshold, const Dim& limit);

void evaluate_suppress(const std::vector<HostTensor>& inputs, HostTensor& out);

}  // namespace weft::ir
