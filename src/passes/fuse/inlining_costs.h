#pragma once

#include "passes/graph_tools.h"

namespace weft::passes {

// What it takes to compute a node inside the kernels that read it.

// Costs count the arithmetic and loads behind one element. Cheap nodes may be computed more than once.
constexpr int kCheap = 8, kCostly = 1000;
int own_cost(const Node& node);
// Whether the node is float64 arithmetic. Shader compilers inline its software routines, so a kernel holds one such
// node.
bool is_emulated(const Node& node);

// How involved the formulas are by which a kernel indexes a node. Views and padding take no time to speak of, but each
// reshape may multiply their terms and each branch nests. So a long run of them has to be stored now and then.
struct IndexComplexity {
  int64_t terms = 1, depth = 0;

  // That of indexing the inputs of a node which is indexed with this.
  IndexComplexity before(const Node& node) const;
  // That of finding where a rearrangement puts an element.
  IndexComplexity after(const Node& rearrangement) const;
  // The limit is what compiles quickly and stays within WGSL's nesting. `factor` scales it.
  bool exceeds_limit(double factor) const;
};

}  // namespace weft::passes
