#pragma once

#include <unordered_set>

#include "onnx/state.h"
#include "runtime/executor.h"

namespace weft::runtime {

// The length of a guessed text whose plan is to serve for any. It lies in the middle class of sizes.
constexpr int64_t kMiddlingLength = 256;

// A model's inputs, as it declares them.
class InputTable {
 public:
  explicit InputTable(const std::vector<onnx::ValueInfo>& inputs);

  // Checks what a caller gave against the declarations, and puts it in order.
  StageValues accept(Feeds feeds, const Device& device) const;
  // Likewise for one tensor.
  StageValue accept(size_t input, Tensor tensor, const Device& device) const;
  // Plausible inputs to compile for before the first run, unless too little is declared.
  std::optional<StageValues> guess(const std::vector<onnx::State>& states, int64_t batch = 1,
                                   int64_t length = 32) const;

 private:
  const std::vector<onnx::ValueInfo>& inputs_;
  std::unordered_set<std::string_view> names_;
  std::vector<std::shared_ptr<const ops::Provenance>> provenances_;
};

}  // namespace weft::runtime
