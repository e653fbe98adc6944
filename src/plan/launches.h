#pragma once

#include <array>

#include "kernels/program.h"
#include "kir/module.h"
#include "plan/work.h"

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
  // costs much more than `submission_limit`.
  std::vector<size_t> submission_ends;
  double submission_limit = 0;
  Work work;
};

Launches plan_launches(const kernels::Program& program, std::span<const int64_t> symbols, const ir::Limits& limits,
                       double submission_limit);

}  // namespace weft::plan
