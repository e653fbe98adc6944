#pragma once

#include "plan/memory.h"
#include "runtime/weights/weights.h"

namespace weft::runtime {

// What a session holds on the GPU at its peak, if it runs this program in arenas of `arena_bytes`: weights, constants,
// uniforms, and the buffers that weights and results pass through. Tensors that the caller keeps there do not count.
uint64_t needed_bytes(const kernels::Program& program, const std::vector<kernels::TensorId>& outputs,
                      std::span<const int64_t> symbols, uint64_t arena_bytes, const Weights& weights,
                      Resources& resources);

[[noreturn]] void refuse_budget(uint64_t needed, uint64_t budget);

}  // namespace weft::runtime
