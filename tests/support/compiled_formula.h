#pragma once

#include <functional>

#include "runtime/replay.h"

namespace weft::test {

// The leaves of a formula under test.
class Leaves {
 public:
  explicit Leaves(ops::LoweredStage& stage) : stage_(stage) {}
  ir::Graph& graph() const { return *stage_.graph; }
  ir::Dim symbol(int64_t hint) const {
    return stage_.symbols->add(format("n{}", stage_.symbols->hints().size()), hint, 2);
  }
  ir::Value input(ir::Shape shape, ir::DType type = ir::DType::f32) {
    return ir::input(graph(), inputs_++, type, std::move(shape));
  }

 private:
  ops::LoweredStage& stage_;
  uint32_t inputs_ = 0;
};

using Formula = std::function<std::vector<ir::Value>(Leaves&)>;

// A formula of primitives, taken through the passes, kernels and plan.
class CompiledFormula {
 public:
  CompiledFormula(std::shared_ptr<runtime::Device> device, const Formula& formula, bool fuse = true,
                  uint64_t max_activation_bytes = 0);

  const kernels::Program& program() const { return replay_->variant().program; }
  const runtime::Replay& replay() const { return *replay_; }
  // The kinds of its kernels, such as "matmul_sliced rows".
  std::string kinds() const;
  kernels::Schedules alternatives(size_t step) { return replay_->alternatives(step); }
  void reschedule(size_t step, const kernels::Schedule& schedule);
  bool admits(const std::vector<int64_t>& symbols) const;
  // Runs it on seeded inputs, at the hints unless symbols are given, and compares with the CPU evaluator's result for
  // the formula as it was written. Returns the first difference, or "".
  std::string difference(std::optional<std::vector<int64_t>> symbols = {});

 private:
  onnx::Model no_model_;
  runtime::SessionOptions options_;
  runtime::Resources resources_;
  runtime::Weights weights_;
  runtime::Buffers arenas_;
  ir::Nodes written_;
  std::optional<runtime::Replay> replay_;
};

// Floats in [-1, 1), and integers in [-9, 9] or [0, 18].
ir::HostTensor random_tensor(ir::DType type, const ir::Extents& shape, uint32_t seed);
// "" if integers are equal, and floats agree to their type's precision, relative to their own size. One that
// is small through cancellation is judged against the root mean square of all.
std::string difference(const ir::HostTensor& actual, const ir::HostTensor& expected, ir::DType precision);

// The same device, claiming other limits or features.
std::shared_ptr<runtime::Device> with_target(std::shared_ptr<runtime::Device> device, const ir::Target& target);

inline ir::Value softmax(ir::Value x, int axis = -1) {
  const ir::Value e = exp(x - reduce_max(x, {axis}));
  return e / reduce_sum(e, {axis});
}

inline ir::Value layer_norm(ir::Value x, const ir::Axes& axes = {-1}) {
  const ir::Value centred = x - reduce_mean(x, axes);
  return centred / sqrt(reduce_mean(centred * centred, axes) + 1e-2);
}

}  // namespace weft::test
