#pragma once

#include "kernels/program.h"
#include "passes/rewrite/weight_layouts.h"

namespace weft::compiler {

// Kernels that compute some results within a device's limits.
struct Compiled {
  std::unique_ptr<ir::Graph> graph;  // Owns the nodes, if they had to be built again.
  ir::Nodes results;
  ir::Nodes roots;  // The results that the GPU computes, without the zeros that pad a cache.
  kernels::Program program;
  std::vector<kernels::TensorId> outputs;  // The roots' tensors.
};

// A bound on memory, and what a plan would take of it.
struct Budget {
  uint64_t bytes;
  std::function<uint64_t(const Compiled&)> needed_by;
};

// Sees the graph after each pass.
using PassObserver = std::function<void(std::string_view pass, const ir::Nodes& results)>;

// A result that is a state, which may grow.
struct GrowingResult {
  size_t place;
  bool has_past;  // Whether its input has any entries in this call.
};

struct Options {
  bool fuse = true;
  std::vector<GrowingResult> states{};
  bool feeds_a_stage = false;  // Whether the model goes on to compute with the results.
  // The work is chunked as little as will fit it, which fixes all sizes. If nothing fits, the result is the smallest
  // plan found, and a budget of just what that needs will find it again.
  std::optional<Budget> budget{};
  PassObserver after_pass{};
};

// The whole pipeline.
Task<Compiled> compile(ir::Nodes results, const ir::Target& target, passes::WeightLayouts& weights,
                       const Options& options, Pauses* pauses);

// Its second half, for a graph that needs no rewriting. `graph` owns the results, if the caller does not.
Task<Compiled> generate(ir::Nodes results, const ir::Target& target, const Options& options = {},
                        std::unique_ptr<ir::Graph> graph = nullptr, Pauses* pauses = nullptr);

// Whether the result is neither an argument passed on nor known to the host.
bool needs_gpu(const ir::Node* result);
ir::Nodes roots_among(const ir::Nodes& results);

}  // namespace weft::compiler
