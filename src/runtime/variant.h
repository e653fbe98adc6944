#pragma once

#include "kernels/program.h"
#include "ops/lower.h"
#include "passes/weight_layouts.h"
#include "plan/compile.h"
#include "runtime/session.h"

namespace weft::runtime {

// A stage compiled for the calls that its signature admits. It owns nothing on the GPU.
struct Variant {
  struct Result {
    const ir::Node* node;
    std::optional<kernels::TensorId> tensor;  // Unless it is an argument passed on, or known to the host.
    std::shared_ptr<const ops::Provenance> provenance;
  };

  // Runs the compiler's stages on a lowered stage.
  Variant(ops::LoweredStage lowered, const ir::Target& target, passes::WeightLayouts& layouts,
          const SessionOptions& options, const std::optional<plan::Budget>& budget = {});

  ops::LoweredStage stage;
  std::unique_ptr<ir::Graph> graph;  // If the stage's own had to be built again.
  ir::Nodes roots;                   // What the GPU computes, after the passes.
  kernels::Program program;
  std::vector<kernels::TensorId> outputs;  // The roots' tensors.
  std::vector<ir::Bundle<Result>> results;
  std::optional<kernels::TensorId> index_report;  // If the GPU checks indices, and their faults count.
};

}  // namespace weft::runtime
