#pragma once

#include "ir/target.h"
#include "passes/fuse.h"

namespace weft::plan {

// One step towards kernels that all have bindings enough, for those that bind too many segments of large tensors. It
// builds the results again in `into`, or returns nothing if every kernel fits or nothing more can be done.
std::optional<ir::Nodes> relieve_bindings(const ir::Nodes& results, const std::vector<passes::Group>& groups,
                                          const ir::Limits& limits, ir::Graph& into);

}  // namespace weft::plan
