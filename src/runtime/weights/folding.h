#pragma once

#include "compiler/pipeline.h"
#include "runtime/weights/weights.h"

namespace weft::runtime {

// Submits a program's kernels, outside any run. `segments` says where each of its tensors is, and the caller holds
// their pipelines, settled.
void submit_program(const kernels::Program& program, std::span<const int64_t> symbols,
                    const std::vector<std::vector<BufferRange>>& segments, Resources& resources, int repeats = 1);

// Runs a program that has no inputs, in scratch memory of its own, and keeps its results as weights. The weights that
// it reads must be loaded.
Task<std::vector<Segments>> compute_weights(const compiler::Compiled& compiled, const Weights& weights,
                                            Resources& resources);

}  // namespace weft::runtime
