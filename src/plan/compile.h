#pragma once

#include "kernels/program.h"

namespace weft::plan {

// Kernels that compute some results within a device's limits.
struct Compiled {
  std::unique_ptr<ir::Graph> graph;  // Owns the nodes, if they had to be built again.
  ir::Nodes results;
  ir::Nodes roots;  // The results that the GPU computes.
  kernels::Program program;
  std::vector<kernels::TensorId> outputs;  // The roots' tensors.
};

struct CompileOptions {
  bool fuse = true;
  std::optional<uint32_t> zeroed_kernel;
  std::vector<ir::Shape> argument_shapes;  // By which KV caches are recognised.
  bool feeds_a_stage = false;              // Whether the model goes on to compute with the results.
};

// Whether the result is neither an argument passed on nor known to the host.
bool needs_gpu(const ir::Node* result);

Compiled compile(ir::Nodes results, const ir::Target& target, const CompileOptions& options);

// A bound on memory, and what a plan would take of it.
struct Budget {
  uint64_t bytes;
  std::function<uint64_t(const Compiled&)> needed_by;
};

// Chunks the work as little as it can to fit the budget, which fixes all sizes. If nothing fits, this is the smallest
// plan found, and a budget of just what that needs will find it again.
Compiled compile_within(const Budget& budget, const ir::Nodes& results, const ir::Target& target,
                        const CompileOptions& options);

}  // namespace weft::plan
