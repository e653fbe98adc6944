#pragma once

#include "onnx/model.h"

namespace weft::onnx {

// The subgraphs of a node that is still being read.
std::vector<Graph*> subgraphs(Node& node);

// In a graph with unique names and in its subgraphs: drops the nodes that no output needs, sorts the rest, and fills in
// their captures, constants included. Returns the names that the graph reads and does not define.
std::vector<std::string> order_nodes(Graph& graph);

// A node's name, or its type and first output if it has none.
std::string label(const Node& node);

}  // namespace weft::onnx
