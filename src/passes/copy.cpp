#include "passes/copy.h"

#include <algorithm>

#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

Value copy_node(Node node, Graph& into, const CopyOf& copy_of) {
  for (const Node*& input : node.inputs) input = copy_of(input).node();
  return node.op == Op::chunk ? chunk(node.inputs[0]) : into.add(std::move(node));
}

}  // namespace

Nodes in_running_order(Nodes inputs_first) {
  if (inputs_first.empty() || std::ranges::any_of(inputs_first, [](const Node* node) { return node->op == Op::chunk; }))
    return inputs_first;
  std::vector<uint32_t> latest_origins(inputs_first.back()->id + 1);
  for (const Node* node : inputs_first) {
    uint32_t& latest = latest_origins[node->id];
    for (const Node* input : node->inputs) latest = std::max({latest, node->origin, latest_origins[input->id]});
  }
  std::ranges::stable_sort(inputs_first, {}, [&](const Node* node) { return latest_origins[node->id]; });
  return inputs_first;
}

Nodes copy_graph(const Nodes& roots, Graph& into, const Replace& replace) {
  const Nodes nodes = reachable(roots);
  Nodes copies(nodes.empty() ? 0 : nodes.back()->id + 1);
  const CopyOf copy_of = [&](const Node* old) { return copies[old->id]; };
  for (const Node* old : in_running_order(nodes)) {
    into.set_origin(old->origin);
    const Value replacement = replace(*old, copy_of);
    copies[old->id] = (replacement ? replacement : copy_node(*old, into, copy_of)).node();
  }
  Nodes results;
  for (const Node* root : roots) results.push_back(copies[root->id]);
  return results;
}

Nodes copy_with_fixed_sizes(const Nodes& roots, Graph& into) {
  return copy_graph(roots, into, [&](const Node& old, const CopyOf& copy_of) {
    Node node = old;
    for (Dim& size : node.shape) size = fixed(size);
    for (Dim& offset : node.offsets()) offset = is_settled(offset) ? offset : fixed(offset);
    return copy_node(std::move(node), into, copy_of);
  });
}

bool has_fixed_sizes(const Nodes& roots) {
  return std::ranges::all_of(reachable(roots), [](const Node* node) {
    return std::ranges::all_of(node->shape, &Dim::is_constant) && std::ranges::all_of(node->offsets(), is_settled);
  });
}

}  // namespace weft::passes
