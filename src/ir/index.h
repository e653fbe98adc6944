#pragma once

#include "ir/graph.h"

namespace weft::ir {

// A position in a tensor, one expression for each axis.
using Index = std::vector<Expr>;

// To and from the row-major position.
Expr flatten(const Index& index, std::span<const Dim> shape);
Index unflatten(const Expr& position, std::span<const Dim> shape);
// The same row-major position in another shape.
Index reshape_index(const Index& index, const Shape& from, const Shape& to);

// Whether the node is a view that shows each element of its input exactly once.
bool is_rearrangement(const Node& node);
// The element of a view's input that the view shows at `index`.
Index index_before(const Node& view, const Index& index);
// Where a rearrangement shows the element at `index` of its input.
Index index_after(const Node& rearrangement, const Index& index);

}  // namespace weft::ir
