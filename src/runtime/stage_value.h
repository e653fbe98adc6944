#pragma once

#include "ops/lowering/signature.h"
#include "runtime/tensor.h"

namespace weft::runtime {

// A tensor on its way from one stage to the next.
struct StageValue {
  Tensor tensor;
  std::shared_ptr<const ops::Provenance> provenance;
  // For a sequence's handle (handles.h), whose tensor says how many of these it holds.
  std::shared_ptr<std::vector<StageValue>> sequence{};
  std::optional<ir::Interval> bounds{};
};

using StageValues = std::vector<ir::Bundle<StageValue>>;

}  // namespace weft::runtime
