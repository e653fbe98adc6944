#pragma once

#include <list>

#include "ops/lowering/lower.h"

namespace weft::runtime {

// Computes a model of one node and no weights on the host, for the calls in which that is quicker than a trip to the
// GPU and back. Libraries run such models as helpers: transformers.js has a TopK for each token that it samples.
class HostPath {
 public:
  using Results = std::vector<ir::Bundle<ir::HostTensor>>;

  HostPath(const onnx::Model& model, const ops::Stage& entry) : model_(model), entry_(entry) {}

  // The outputs, unless the call is the GPU's.
  std::optional<Results> run(const ops::Arguments& arguments);

 private:
  struct Program {
    ops::LoweredStage stage;
    // The nodes to compute, inputs first. Empty if the stage needs the runtime.
    ir::Nodes steps;
  };

  Program compile(const ops::Arguments& arguments) const;

  const onnx::Model& model_;
  const ops::Stage& entry_;
  std::list<Program> programs_;  // Most recently used first.
};

}  // namespace weft::runtime
