#pragma once

#include "runtime/replay.h"

namespace weft::runtime {

// Runs stages kernel by kernel, and compares each stored tensor with the CPU evaluator's result for the same inputs.
class Auditor {
 public:
  Auditor(const onnx::Model& model, Resources& resources) : model_(model), resources_(resources) {}

  // The stage's inputs must be in place. Fails once it has found a fault, to end the run.
  Task<> run_stage(const Replay& replay);
  const Audit& result() const { return result_; }

 private:
  using Values = std::unordered_map<const ir::Node*, ir::HostTensor>;

  // In row-major order.
  Task<ir::HostTensor> read(const Replay& replay, const ir::Node* node);
  // Leaves the GPU's value of the kernel's result in `values`.
  Task<> check(const Replay& replay, size_t kernel, Values& values);

  const onnx::Model& model_;
  Resources& resources_;
  Audit result_;
  uint64_t earlier_kernels_ = 0;
};

}  // namespace weft::runtime
