#pragma once

#include "ops/signature.h"
#include "runtime/tensor.h"

namespace weft::runtime {

// A tensor on its way from one stage to the next.
struct Flow {
  Tensor tensor;
  std::shared_ptr<const ops::Provenance> provenance;
  // For a sequence's handle (handles.h), whose tensor says how many of these it holds.
  std::shared_ptr<std::vector<Flow>> sequence{};
};

using Flows = std::vector<ir::Bundle<Flow>>;

}  // namespace weft::runtime
