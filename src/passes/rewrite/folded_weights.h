#pragma once

#include "passes/graph_tools.h"

namespace weft::passes {

// Work on constants and weights alone that is too large for the compiler to fold, such as Swin's masks. The GPU does it
// once, and variants read the results as weights.
class FoldedWeights {
 public:
  // The roots, with such work replaced by weights.
  Nodes fold(const Nodes& roots);
  // What a weight is computed from. Null for those that come from the file.
  const Node* formula(uint32_t slot) const { return slot < kFirstSlot ? nullptr : formulas_[slot - kFirstSlot]; }

 private:
  static constexpr uint32_t kFirstSlot = 1U << 31U;

  std::optional<uint32_t> slot_for(const Node* formula);

  Graph graph_;  // Shares equal formulas among the variants.
  Nodes formulas_;
  uint64_t bytes_ = 0;
};

}  // namespace weft::passes
