#pragma once

#include "ir/device_model.h"
#include "passes/graph_tools.h"

namespace weft::passes {

// One workgroup reduces a row, so a few long rows would leave the GPU idle. This turns such a reduction of `x` into
// many short ones and a reduction of their results. Returns nothing for any other reduction.
Value split_reduction(Value x, const Axes& axes, Reduction how, const DeviceModel& device);

}  // namespace weft::passes
