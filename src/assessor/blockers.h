#pragma once

#include <set>

#include "assessor/report.h"
#include "passes/refusal.h"

namespace weft::assessor {

// Collects the nodes that cannot be lowered or exceed a limit. The lowering goes on past each, with its first input for
// its outputs, so the shapes that follow are in doubt.
class BlockedNodes {
 public:
  explicit BlockedNodes(const onnx::Model& model) : model_(model) {}

  void add(const onnx::Node& node, const Error& error) { errors_.emplace(node.number, error); }
  void exceed_limits(passes::Refusal::Causes causes) { limits_ = std::move(causes); }
  // Adds unknown operators in branches not taken, and leaves out the errors that a stand-in may have caused.
  std::vector<Blocker> list() const;
  // Whether the first error might go away with other shapes.
  bool may_blame_shapes() const;
  // The nearest node with an assumed value that the first error depends on.
  std::optional<std::string> hint_behind_first(const std::vector<Hint>& hints) const;

 private:
  void visit(const onnx::Graph& graph, std::set<std::string>& doubtful, std::vector<Blocker>& blockers) const;

  const onnx::Model& model_;
  std::map<uint32_t, Error> errors_;
  passes::Refusal::Causes limits_;
};

}  // namespace weft::assessor
