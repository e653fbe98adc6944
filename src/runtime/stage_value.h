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

ops::Arguments arguments_of(const StageValues& values);

// Values to plan for later in place of a call's. They hold nothing on the GPU, and only data that may decide a plan:
// small tensors, indices, and whatever the host computes with in a plan of the signature `like`, which may be null.
StageValues example_of(const ops::Arguments& arguments, const ops::Signature* like);

}  // namespace weft::runtime
