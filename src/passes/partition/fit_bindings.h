#pragma once

#include "ir/target.h"
#include "passes/group.h"

namespace weft::passes {

// One step towards kernels that all have bindings enough, for those that bind too many segments of large tensors. It
// builds the results again in `into`, or returns nothing if every kernel fits or nothing more can be done.
std::optional<Nodes> fit_bindings(const Nodes& results, const Groups& groups, const Limits& limits, Graph& into);

}  // namespace weft::passes
