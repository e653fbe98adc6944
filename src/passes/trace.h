#pragma once

#include "ir/index.h"
#include "passes/graph_tools.h"

namespace weft::passes {

// Where an element of a matmul's operand comes from.
struct Trace {
  const Node* source;
  Index index;
  bool shows_all = true;  // Whether the operand shows each element of the source.
};

// Follows an element back through views, casts and steps whose other operands are scalars, until `is_source`.
Trace trace(const Node* operand, Index index, const std::function<bool(const Node*)>& is_source);

// A variable for each axis.
Index any_index(const Shape& shape);

// The gather behind a matmul's right operand, if it picks whole matrices from a stack, as a mixture of experts does.
const Node* picked_matrices(const Node& operand);

// The packed integers that a matmul's right operand is unpacked from, if each column's lie together in a weight.
const Node* packed_columns(const Node& operand);

}  // namespace weft::passes
