#include "passes/layout/axis_order.h"

#include <algorithm>

namespace weft::passes {
namespace {

// Walks from a node to its main source, with every size at its hint.
class SourceFinder {
 public:
  SourceFinder(const Group& group, const Tensors& tensors) : group_(group), tensors_(tensors) {}

  int64_t address(const Node* node, Index index) {
    for (; !is_source(node); node = main_input(node)) index = step_back(*node, index);
    const auto stored = tensors_.stored.find(node);
    const bool has_order = stored != tensors_.stored.end() && node != group_.root;
    return (has_order ? tensors_.tensors[stored->second].address(index) : flatten(index, node->shape)).hint();
  }

 private:
  bool is_source(const Node* node) const {
    return node->inputs.empty() || is_product(*node) || (node != group_.root && tensors_.stored.contains(node));
  }

  int64_t importance(const Node* node) {
    if (is_source(node)) return node == group_.anchor ? INT64_MAX : node->size().hint();
    if (const auto known = importance_.find(node); known != importance_.end()) return known->second;
    const int64_t inherited = importance(main_input(node));
    return importance_[node] = inherited;
  }

  const Node* main_input(const Node* node) {
    if (node->op != Op::elementwise && node->op != Op::concat) return node->inputs[0];
    return *std::max_element(node->inputs.begin(), node->inputs.end(),
                             [&](const Node* a, const Node* b) { return importance(a) < importance(b); });
  }

  static Index step_back(const Node& node, const Index& index) {
    if (node.op == Op::gather) {
      // A coordinate is taken to grow with each axis that it varies along.
      Index source;
      for (const Node* coordinate : std::span(node.inputs).subspan(1)) {
        Expr sum = 0;
        for (int axis = 0; axis < node.rank(); ++axis) {
          if (!repeats_along(*coordinate, axis)) sum = sum + index[axis];
        }
        source.push_back(sum);
      }
      return source;
    }
    if (node.op != Op::reshape) return is_view(node) ? index_before(node, index) : index;
    const auto hints = [](std::vector<Expr> exprs) {
      for (Expr& expr : exprs) expr = expr.hint();
      return exprs;
    };
    return reshape_index(hints(index), hints(node.shape), hints(node.inputs[0]->shape));
  }

  const Group& group_;
  const Tensors& tensors_;
  std::unordered_map<const Node*, int64_t> importance_;
};

}  // namespace

std::vector<int64_t> source_strides(const Node* node, const Group& group, const Tensors& tensors) {
  SourceFinder finder(group, tensors);
  const Index origin(node->rank());
  const int64_t start = finder.address(node, origin);
  std::vector<int64_t> strides(node->rank());
  for (int axis = 0; axis < node->rank(); ++axis) {
    Index step = origin;
    step[axis] = 1;
    if (node->shape[axis] != 1) strides[axis] = std::abs(finder.address(node, step) - start);
  }
  return strides;
}

Axes natural_order(const Group& group, const Tensors& tensors) {
  const std::vector<int64_t> strides = source_strides(group.root, group, tensors);
  Axes order = consecutive_axes(group.root->rank());
  // Axes that the source says nothing about stay where they are.
  Axes informed = order;
  std::erase_if(informed, [&](int axis) { return strides[axis] == 0; });
  Axes sorted = informed;
  std::stable_sort(sorted.begin(), sorted.end(), [&](int a, int b) { return strides[a] > strides[b]; });
  for (size_t i = 0; i < informed.size(); ++i) order[informed[i]] = sorted[i];
  return order;
}

}  // namespace weft::passes
