#pragma once

#include "ir/graph.h"

namespace weft::ir {

// A simpler node with the same value, or null. Graph::add applies this to every node, so no pass needs to.
const Node* simplify(const Node& node);

// The node as a constant or as symbolic sizes, or null.
const Node* fold(const Node& node);

}  // namespace weft::ir
