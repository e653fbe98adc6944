#include "passes/graph_tools.h"

#include <numeric>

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

Nodes substitute(const Nodes& roots, const std::unordered_map<const Node*, const Node*>& replacements) {
  if (replacements.empty()) return roots;
  std::unordered_map<const Node*, const Node*> done;
  // In graph order, only a replacement's own nodes are ever unfinished, which keeps the recursion shallow.
  const std::function<const Node*(const Node*)> visit = [&](const Node* node) {
    if (const auto found = done.find(node); found != done.end()) return found->second;
    if (const auto found = replacements.find(node); found != replacements.end())
      return done[node] = visit(found->second);
    Nodes inputs = node->inputs;
    for (const Node*& input : inputs) input = visit(input);
    node->graph->set_origin(node->origin);
    return done[node] = rebuild(*node, std::move(inputs)).node();
  };
  for (const Node* node : reachable(roots)) visit(node);
  Nodes results = roots;
  for (const Node*& root : results) root = done.at(root);
  return results;
}

Axes inverse_of(const Axes& order) {
  Axes inverse(order.size());
  for (int place = 0; const int axis : order) inverse[axis] = place++;
  return inverse;
}

Uses::Uses(const Nodes& roots)
    : nodes_(reachable(roots)), users_(nodes_.empty() ? 0 : nodes_.back()->id + 1), is_root_(users_.size()) {
  for (const Node* root : roots) is_root_[root->id] = true;
  for (const Node* node : nodes_) {
    for (const Node* input : node->inputs) {
      Nodes& users = users_[input->id];
      if (users.empty() || users.back() != node) users.push_back(node);
    }
  }
}

const Node* Uses::only_user(const Node* node) const {
  return users(node).size() == 1 && !is_root(node) ? users(node)[0] : nullptr;
}

}  // namespace weft::passes
