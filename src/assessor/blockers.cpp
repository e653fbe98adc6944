#include "assessor/blockers.h"

#include <algorithm>

#include "ops/lowering/table.h"

namespace weft::assessor {
namespace {

// Whether a node would fail whatever its inputs were.
bool is_own_fault(const Error& error) {
  return error.kind() == ErrorKind::unsupported || error.code() == ErrorCode::malformed_node;
}

}  // namespace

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
