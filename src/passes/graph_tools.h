#pragma once

#include <functional>
#include <unordered_set>

#include "ir/build.h"

namespace weft::passes {

using namespace ir;  // Passes are written in its vocabulary.

using NodeSet = std::unordered_set<const Node*>;

// How far a pass follows a pattern back. Models may have runs of views long enough to exhaust the stack.
constexpr int kMaxPatternDepth = 32;

// Given an old node and its rewritten inputs, returns its replacement, or nothing to keep it.
using Rule = std::function<Value(const Node& old, const Nodes& inputs)>;

// Applies the rule to everything that the roots depend on, inputs first, and returns the new roots.
Nodes rewrite(const Nodes& roots, const Rule& rule);

// Puts each replacement in place of its key, in the other replacements too. None may depend on its own key.
Nodes substitute(const Nodes& roots, const std::unordered_map<const Node*, const Node*>& replacements);

// The node, with other inputs and perhaps another type.
Value rebuild(const Node& node, Nodes inputs, std::optional<DType> type = {});

// The permutation that undoes `order`.
Axes inverse_of(const Axes& order);

// Who reads each node that some roots depend on.
class Uses {
 public:
  explicit Uses(const Nodes& roots);

  // Inputs first.
  const Nodes& nodes() const { return nodes_; }
  // Each user once.
  const Nodes& users(const Node* node) const { return users_[node->id]; }
  bool is_root(const Node* node) const { return is_root_[node->id]; }
  // The only user of a node that is no root, or null.
  const Node* only_user(const Node* node) const;
  size_t id_count() const { return users_.size(); }

 private:
  Nodes nodes_;
  std::vector<Nodes> users_;
  std::vector<bool> is_root_;
};

// In the call being compiled.
inline uint64_t hinted_bytes(const Node& node) { return byte_size(node.dtype, node.size().hint()); }

inline bool is_cast(const Node* node) { return is_call_of(node, Fn::cast) || is_call_of(node, Fn::strict_cast); }
// Whether kernels hold the type as f32.
inline bool is_native_float(DType type) { return at_least_f32(type) == DType::f32; }
// Between such types.
inline bool is_float_cast(const Node* node) {
  return is_cast(node) && is_native_float(node->dtype) && is_native_float(node->inputs[0]->dtype);
}
// Whether the node is a cast that the model asked for and that rounds.
inline bool is_rounding_cast(const Node* node) {
  return is_call_of(node, Fn::strict_cast) && is_16_bit_float(node->dtype);
}
// Whether the node shows elements of its input many times.
inline bool spreads(const Node& node) {
  return node.op == Op::view && node.size().hint() > node.inputs[0]->size().hint();
}
// What this node gives is better stored before it, where it takes fewer bytes.
inline bool is_widening_cast(const Node* node) {
  return is_cast(node) && bit_width(node->dtype) > bit_width(node->inputs[0]->dtype);
}

}  // namespace weft::passes
