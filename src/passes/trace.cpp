#include "passes/trace.h"

#include <algorithm>

#include "base/text.h"

namespace weft::passes {
namespace {

bool shows_all(const Node& view) {
  if (view.op != Op::view) return true;
  const Shape& source = view.inputs[0]->shape;
  for (int axis = 0; axis < std::ssize(source); ++axis) {
    const auto walker = static_cast<size_t>(std::ranges::find(view.view().axes, axis) - view.view().axes.begin());
    if (source[axis] != 1 && (std::ranges::count(view.view().axes, axis) != 1 || view.shape[walker] != source[axis]))
      return false;
  }
  return true;
}

// The one input that is no scalar, or null.
const Node* varying_input(const Node& node) {
  const Node* found = nullptr;
  for (const Node* input : node.inputs) {
    if ((is_view(*input) ? input->inputs[0] : input)->size() == 1) continue;
    if (found != nullptr) return nullptr;
    found = input;
  }
  return found;
}

int outermost_axis(const Node& node, int skipped) {
  const auto is_long = [](const Dim& dim) { return dim != 1; };
  return static_cast<int>(std::find_if(node.shape.begin() + std::min(skipped, node.rank()), node.shape.end(), is_long) -
                          node.shape.begin());
}

}  // namespace

Trace trace(const Node* operand, Index index, const std::function<bool(const Node*)>& is_source) {
  Trace found{operand, std::move(index)};
  while (!is_source(found.source)) {
    const Node& node = *found.source;
    const Node* input = is_view(node) ? node.inputs[0] : node.op == Op::elementwise ? varying_input(node) : nullptr;
    if (input == nullptr) break;
    if (is_view(node)) found.index = index_before(node, found.index);
    found.shows_all = found.shows_all && (!is_view(node) || shows_all(node));
    found.source = input;
  }
  return found;
}

Index any_index(const Shape& shape) {
  Index index;
  for (const Dim& dim : shape) index.push_back(dim == 1 ? Expr(0) : Expr::variable(format("i{}", index.size()), dim));
  return index;
}

const Node* picked_matrices(const Node& operand) {
  const Node* node = &operand;
  while (is_view(*node)) node = node->inputs[0];
  const bool picks = node->op == Op::gather && node->inputs[0]->rank() == 3 && node->rank() >= 3 &&
                     repeats_along(*node->inputs[1], node->rank() - 1) &&
                     repeats_along(*node->inputs[1], node->rank() - 2);
  return picks ? node : nullptr;
}

const Node* packed_columns(const Node& operand) {
  const Node *node = &operand, *picked = picked_matrices(operand);
  int stack_axes = 0;
  for (int axis = node->rank() - 1; axis >= 0; node = node->inputs[0]) {
    const bool is_outermost = axis == outermost_axis(*node, stack_axes);
    if (node->op == Op::weight) return is_outermost && is_integer(node->dtype) ? node : nullptr;
    if (node == picked) {
      axis += 3 - node->rank();
      stack_axes = 1;
    } else if (node->op == Op::view) {
      axis = node->view().axes[axis];
    } else if (node->op == Op::reshape && picked != nullptr && stack_axes == 0 && axis == node->rank() - 1 &&
               node->inputs[0]->shape.back() == node->shape.back()) {
      axis = node->inputs[0]->rank() - 1;
    } else if (is_view(*node) && is_outermost) {
      axis = outermost_axis(*node->inputs[0], stack_axes);
    } else if (node->op != Op::elementwise) {
      break;
    }
  }
  return nullptr;
}

}  // namespace weft::passes
