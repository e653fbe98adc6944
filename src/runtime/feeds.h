#pragma once

#include <unordered_set>

#include "onnx/state.h"
#include "runtime/executor.h"

namespace weft::runtime {

// A model's inputs, as it declares them.
class InputTable {
 public:
  explicit InputTable(const std::vector<onnx::ValueInfo>& inputs);

  // Checks what a caller gave against the declarations, and puts it in order.
  StageValues accept(Feeds feeds, const Device& device) const;
  // Plausible inputs to compile for before the first run, unless too little is declared.
  std::optional<StageValues> guess(const std::vector<onnx::State>& states) const;

 private:
  const std::vector<onnx::ValueInfo>& inputs_;
  std::unordered_set<std::string_view> names_;
  std::vector<std::shared_ptr<const ops::Provenance>> provenances_;
};

}  // namespace weft::runtime
