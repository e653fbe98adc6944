#pragma once

#include "kernels/program.h"

namespace weft::runtime {

// The bytes that a kernel has to read and write: all of its tensors, or the parts that it gathers or slices from them.
uint64_t traffic_of(const kernels::Kernel& kernel, const kernels::Program& program, std::span<const int64_t> symbols);

}  // namespace weft::runtime
