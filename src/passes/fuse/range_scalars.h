#pragma once

#include "ir/device_model.h"
#include "passes/graph_tools.h"

namespace weft::passes {

// The single values that follow from `extremes` nodes and literals alone, such as a scale and a zero point. They get
// no kernel: every kernel that needs one works it out before it starts.
NodeSet find_range_scalars(const Nodes& inputs_first);

// Whether a matmul is so small that quantising its left operand again in every workgroup costs less than a dispatch.
bool quantizes_in_prologue(const Node& matmul, const NodeSet& range_scalars, const DeviceModel& device);

}  // namespace weft::passes
