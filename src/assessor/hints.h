#pragma once

#include "assessor/assess.h"
#include "runtime/executor.h"

namespace weft::assessor {

// Supplies the values that a run would read back from the GPU to decide a shape, a branch or a loop. With no weights,
// or made-up ones, those would mean nothing.
class Hints {
 public:
  Hints(const onnx::Model& model, const Options& options) : model_(model), options_(options) {}

  ir::HostTensor read(const onnx::Node& node, const runtime::Replay& replay, const ir::HostTensor& computed);
  // `operands` are the Loop's trip count and condition.
  int64_t iterations(const onnx::Node& node, const onnx::Graph& body,
                     std::span<const ir::Bundle<runtime::StageValue>> operands);

  std::vector<Hint> used() const;

 private:
  int64_t supply(const onnx::Node& node, const std::string& meaning, int64_t fallback, int64_t most = INT64_MAX);

  const onnx::Model& model_;
  const Options& options_;
  std::map<uint32_t, Hint> used_;
};

}  // namespace weft::assessor
