#pragma once

#include "passes/graph_tools.h"

namespace weft::passes {

// The concat as one view, if its parts are slices of one tensor that lie on a regular grid, as an image's patches do.
Value join_slices(const Nodes& parts, int axis);

}  // namespace weft::passes
