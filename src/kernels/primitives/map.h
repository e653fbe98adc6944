#pragma once

#include "kernels/job.h"

namespace weft::kernels {

// A map kernel that stores `x` in the tensor `destination`, which has its shape.
void emit_copy(const Job& job, const Node* x, TensorId destination);

}  // namespace weft::kernels
