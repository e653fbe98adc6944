#pragma once

#include "compiler/pipeline.h"
#include "ops/lowering/lower.h"

namespace weft::runtime {

// A stage compiled for the calls that its signature admits. It owns nothing on the GPU.
struct Variant {
  struct Result {
    const ir::Node* node;
    // Unless it is an argument passed on, or known to the host. A cache lacks the zeros that pad the node.
    std::optional<kernels::TensorId> tensor;
    std::shared_ptr<const ops::Provenance> provenance;
  };

  // An argument that kernels read.
  struct Input {
    kernels::TensorId tensor;
    uint32_t slot;
  };

  // A growing state that is extended in place.
  struct Append {
    kernels::TensorId tensor;
    const ir::Node* node;
    std::optional<uint32_t> past;  // The input's slot, unless none of it is kept.
    ir::Dim added;                 // The most entries that a row gains.
    // Of each row's new entries, for the host to compute. Null if they all come last.
    const ir::Node *starts = nullptr, *ends = nullptr;
  };

  static Task<Variant> compile(ops::LoweredStage lowered, const ir::Target& target, passes::WeightLayouts& layouts,
                               compiler::Options options, Pauses* pauses = nullptr);
  Variant(ops::LoweredStage lowered, compiler::Compiled compiled);

  // How many doublings lie between a call and the one that the tiles were chosen for.
  double distance_to(std::span<const int64_t> symbols) const;

  ops::LoweredStage stage;
  std::unique_ptr<ir::Graph> graph;  // If the stage's own had to be built again.
  ir::Nodes roots;                   // What the GPU computes, after the passes.
  kernels::Program program;
  std::vector<kernels::TensorId> outputs;  // The roots' tensors.
  std::vector<ir::Bundle<Result>> results;
  std::vector<Input> inputs;
  std::vector<Append> appends;                    // In the order of their tensors.
  std::optional<kernels::TensorId> index_report;  // If the GPU checks indices.
  ir::Dim weight_flops = 0;                       // Of the products with weights, which a longer context leaves alone.
};

}  // namespace weft::runtime
