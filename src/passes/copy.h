#pragma once

#include "passes/graph_tools.h"

namespace weft::passes {

// The order of the ONNX nodes behind them, which keeps few tensors alive and which passes disturb. A graph with chunks
// was built in the order that it should run in, and keeps that.
Nodes in_running_order(Nodes inputs_first);

// What stands for an old node in the graph being built.
using CopyOf = std::function<Value(const Node*)>;
// Builds something in place of an old node, or returns nothing to have it copied.
using Replace = std::function<Value(const Node& old, const CopyOf& copy_of)>;

// Builds the roots again in another graph, in running order: what `replace` builds comes just where the old node was.
Nodes copy_graph(const Nodes& roots, Graph& into, const Replace& replace);

// A copy in which every shape is a constant. It guards the sizes behind them.
Nodes copy_with_fixed_sizes(const Nodes& roots, Graph& into);
bool has_fixed_sizes(const Nodes& roots);

}  // namespace weft::passes
