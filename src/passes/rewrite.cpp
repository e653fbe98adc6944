#include "passes/rewrite.h"

namespace weft::passes {

Value rebuild(const Node& node, Nodes inputs, std::optional<DType> type) {
  if (inputs == node.inputs && type.value_or(node.dtype) == node.dtype) return &node;
  Node copy = node;
  copy.inputs = std::move(inputs);
  copy.dtype = type.value_or(node.dtype);
  return node.graph->add(std::move(copy));
}

Nodes rewrite(const Nodes& roots, const Rule& rule) {
  if (roots.empty()) return {};
  Nodes replacements(roots[0]->graph->size());
  const auto replaced = [&](Nodes nodes) {
    for (const Node*& node : nodes) node = replacements[node->id];
    return nodes;
  };
  for (const Node* node : reachable(roots)) {
    node->graph->set_origin(node->origin);
    Nodes inputs = replaced(node->inputs);
    const Value replacement = rule(*node, inputs);
    replacements[node->id] = (replacement ? replacement : rebuild(*node, std::move(inputs))).node();
  }
  return replaced(roots);
}

Uses::Uses(const Nodes& roots) : nodes_(reachable(roots)), users_(nodes_.empty() ? 0 : nodes_.back()->id + 1), is_root_(users_.size()) {
  for (const Node* root : roots) is_root_[root->id] = true;
  for (const Node* node : nodes_) {
    for (const Node* input : node->inputs) {
      Nodes& users = users_[input->id];
      if (users.empty() || users.back() != node) users.push_back(node);
    }
  }
}

const Node* Uses::only_user(const Node* node) const { return users(node).size() == 1 && !is_root(node) ? users(node)[0] : nullptr; }

}  // namespace weft::passes
