#pragma once

#include "plan/compile.h"
#include "runtime/weights.h"

namespace weft::runtime {

// Runs a program that has no inputs, in scratch memory of its own, and keeps its results as weights. The weights that
// it reads must be loaded.
Task<std::vector<Buffers>> compute_weights(const plan::Compiled& compiled, const Weights& weights,
                                           Resources& resources);

}  // namespace weft::runtime
