#pragma once

#include <array>

#include "kernels/program.h"

namespace weft::plan {

// One dispatch: all of a kernel's workgroups, or a range of them.
struct Launch {
  uint32_t kernel;
  std::array<uint32_t, 2> workgroups;
  uint32_t uniform_offset, uniform_size;  // In bytes.
};

// A program's dispatches for given sizes.
struct Launches {
  std::vector<Launch> launches;
  std::vector<uint32_t> uniforms;
  // Where each submission ends. The first are short, so that the GPU starts while the host still encodes, and none
  // holds enough work to trip a GPU watchdog.
  std::vector<size_t> submission_ends;
};

// Arithmetic that takes a slow integrated GPU about half a second.
constexpr double kMaxSubmittedFlops = 1e11;

Launches plan_launches(const kernels::Program& program, std::span<const int64_t> symbols, const ir::Limits& limits,
                       double max_flops = kMaxSubmittedFlops);

}  // namespace weft::plan
