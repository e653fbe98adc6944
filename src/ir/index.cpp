#include "ir/index.h"

#include <algorithm>

namespace weft::ir {

Expr flatten(const Index& index, std::span<const Dim> shape) {
  Expr position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return recombine(std::move(position));
}

Index unflatten(const Expr& position, std::span<const Dim> shape) {
  // The outermost axis that counts needs no remainder, as the position is in range.
  size_t outermost = 0;
  while (outermost < shape.size() && shape[outermost] == 1) ++outermost;
  Index index(shape.size());
  Expr rest = position;
  for (size_t axis = shape.size(); axis-- > outermost;) {
    index[axis] = axis == outermost ? rest : rest % shape[axis];
    if (axis != outermost) rest = rest / shape[axis];
  }
  return index;
}

// Works on the smallest groups of axes that match, so that axes which a reshape leaves alone see no arithmetic.
Index reshape_index(const Index& index, const Shape& from, const Shape& to) {
  Index result;
  for (size_t from_start = 0; result.size() < to.size();) {
    size_t from_end = from_start;
    size_t to_end = result.size();
    Dim from_size = 1;
    Dim to_size = to[to_end++];
    while (from_size != to_size && (from_end < from.size() || to_end < to.size())) {
      if (to_end == to.size() || (from_end < from.size() && from_size.hint() < to_size.hint())) {
        from_size = from_size * from[from_end++];
      } else {
        to_size = to_size * to[to_end++];
      }
    }
    const Index part(index.begin() + static_cast<std::ptrdiff_t>(from_start),
                     index.begin() + static_cast<std::ptrdiff_t>(from_end));
    const Expr position = flatten(part, std::span(from).subspan(from_start, part.size()));
    for (Expr& coordinate : unflatten(position, std::span(to).subspan(result.size(), to_end - result.size())))
      result.push_back(std::move(coordinate));
    from_start = from_end;
  }
  return result;
}

bool is_rearrangement(const Node& node) {
  if (node.op != Op::view) return is_view(node);
  const Node& x = *node.inputs[0];
  for (int o = 0; o < node.rank(); ++o) {
    const int axis = node.view().axes[o];
    if (node.shape[o] == 1) continue;
    if (axis < 0 || node.view().steps[o] != 1 || node.shape[o] != x.shape[axis] ||
        std::count(node.view().axes.begin(), node.view().axes.end(), axis) != 1)
      return false;
  }
  return node.size() == x.size();
}

Index index_before(const Node& view, const Index& index) {
  if (view.op != Op::view) return reshape_index(index, view.shape, view.inputs[0]->shape);
  Index source = view.view().offsets;
  for (int o = 0; o < view.rank(); ++o) {
    if (view.view().axes[o] >= 0)
      source[view.view().axes[o]] = source[view.view().axes[o]] + index[o] * view.view().steps[o];
  }
  return source;
}

Index index_after(const Node& rearrangement, const Index& index) {
  if (rearrangement.op != Op::view) return reshape_index(index, rearrangement.inputs[0]->shape, rearrangement.shape);
  Index target;
  for (const int axis : rearrangement.view().axes) target.push_back(axis < 0 ? Expr(0) : index[axis]);
  return target;
}

}  // namespace weft::ir
