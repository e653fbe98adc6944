#pragma once

#include "ir/target.h"
#include "passes/graph_tools.h"

namespace weft::passes {

// The stored tensor that `x` shows, with or without padding or a wider type.
const Node* shown_tensor(const Node* x, const std::function<bool(const Node*)>& is_stored);

// `x`, or a gather from it if there are coordinates, as a choice among reads of one segment each. The fuser shares
// those out among as many kernels as it takes. `x` shows `tensor`, which is row-major.
Value read_by_segments(Value x, const Node* tensor, const std::vector<Value>& coordinates, const Limits& limits);

// A gather or scatter with one coordinate in place of its many.
Value with_flat_coordinate(const Node& node, const std::vector<Value>& inputs);

}  // namespace weft::passes
