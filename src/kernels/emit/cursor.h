#pragma once

#include "kernels/emit/formula.h"

namespace weft::kernels {

// A node, and some positions in it.
struct Cursor {
  const Node* node;
  Lanes lanes;

  // The same positions in an input of an elementwise node.
  Cursor input(size_t i) const { return {node->inputs[i], lanes}; }
};

// What the cursor shows through any views that a kernel computes itself.
inline Cursor behind_views(Cursor at, const Program& program) {
  for (; is_view(*at.node) && !program.is_in_memory(at.node); at.node = at.node->inputs[0]) {
    for (Index& index : at.lanes) index = index_before(*at.node, index);
  }
  return at;
}

// Whether a kernel computes the node itself, by this function.
inline bool computes(const Node* node, Fn fn, const Program& program) {
  return is_call_of(node, fn) && !program.is_in_memory(node);
}

}  // namespace weft::kernels
