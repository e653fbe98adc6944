#include "assessor/blockers.h"

#include <algorithm>

#include "ops/lowering/table.h"

namespace weft::assessor {
namespace {

// Whether a node would fail whatever its inputs were.
bool is_own_fault(const Error& error) {
  return error.kind() == ErrorKind::unsupported || error.code() == ErrorCode::malformed_node;
}

// Adds the nodes that may decide the shapes at `target`, nearest first. Returns whether that lies in this graph.
bool trace_back(const onnx::Graph& graph, uint32_t target, bool is_wanted, std::set<std::string>& names,
                std::vector<uint32_t>& nodes) {
  bool holds_target = false;
  for (size_t i = 0; is_wanted && i < graph.outputs.size(); ++i) names.insert(graph.outputs[i].name);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool feeds = std::ranges::any_of(node->outputs, [&](const std::string& x) { return names.contains(x); });
    bool is_target = node->number == target;
    for (const auto& [name, attribute] : node->attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
        is_target |= trace_back(**body, target, feeds, names, nodes);
    }
    holds_target |= is_target;
    if (!feeds && !is_target) continue;
    nodes.push_back(node->number);
    names.insert(node->inputs.begin(), node->inputs.end());
    names.erase("");
  }
  return holds_target;
}

}  // namespace

bool BlockedNodes::may_blame_shapes() const {
  if (errors_.empty()) return false;
  const Error& first = errors_.begin()->second;
  return first.kind() == ErrorKind::bad_model && !is_own_fault(first);
}

std::optional<std::string> BlockedNodes::hint_behind_first(const std::vector<Hint>& hints) const {
  std::set<std::string> assumed, names;
  for (const Hint& hint : hints) {
    if (!hint.is_given) assumed.insert(hint.node);
  }
  std::vector<uint32_t> nodes;
  trace_back(model_.graph, errors_.begin()->first, false, names, nodes);
  for (const uint32_t node : nodes) {
    if (assumed.contains(model_.node_labels[node])) return model_.node_labels[node];
  }
  return std::nullopt;
}

void BlockedNodes::visit(const onnx::Graph& graph, std::set<std::string>& doubtful,
                         std::vector<Blocker>& blockers) const {
  const auto is_doubtful = [&](const std::string& name) { return doubtful.contains(name); };
  for (const onnx::Node& node : graph.nodes) {
    const bool follows_blocker =
        std::ranges::any_of(node.inputs, is_doubtful) || std::ranges::any_of(node.captures, is_doubtful);
    const size_t before = blockers.size();
    const std::string op = node.domain.empty() ? node.type : node.domain + "." + node.type;
    const std::string& label = model_.node_labels[node.number];
    const auto error = errors_.find(node.number);
    if (ops::find_operator(node) == nullptr) {
      blockers.push_back(
          {label, op, format("the operator is not supported at opset {}; export the model without it", node.opset)});
    } else if (error != errors_.end() && (!follows_blocker || is_own_fault(error->second))) {
      blockers.push_back({label, op, error->second.what()});
    }
    for (const auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute);
      if (body == nullptr) continue;
      for (const onnx::ValueInfo& input : (*body)->inputs) {
        if (follows_blocker) doubtful.insert(input.name);
      }
      visit(**body, doubtful, blockers);
    }
    if (follows_blocker || blockers.size() > before) doubtful.insert(node.outputs.begin(), node.outputs.end());
    doubtful.erase("");
    if (const auto limit = limits_.find(node.number); limit != limits_.end() && !follows_blocker)
      blockers.push_back({label, op, limit->second});
  }
}

std::vector<Blocker> BlockedNodes::list() const {
  std::set<std::string> doubtful;
  std::vector<Blocker> blockers;
  visit(model_.graph, doubtful, blockers);
  return blockers;
}

}  // namespace weft::assessor
