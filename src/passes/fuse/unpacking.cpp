#include "passes/fuse/unpacking.h"

#include "ir/index.h"
#include "passes/layout/segments.h"
#include "passes/trace.h"

namespace weft::passes {

namespace {

bool removes_zero_point(const Node& node) {
  return node.dtype == DType::i32 && is_call_of(&node, Fn::sub) && is_cast(node.inputs[0]) &&
         bit_width(node.inputs[0]->inputs[0]->dtype) <= 8 && spreads(*node.inputs[1]);
}

}  // namespace

NodeSet find_unpacking(const Nodes& inputs_first, const Limits& limits) {
  constexpr int kMostSteps = 64;
  // Codes, scales and zero points.
  constexpr int kMostWeights = 3;
  struct Formula {
    int steps = 1;
    int64_t weight_bytes = 0;
    int weights = 0;
    bool has_codes = false;  // Whether a weight is quantised.
  };
  std::unordered_map<const Node*, Formula> formulas;
  NodeSet found;
  for (const Node* node : inputs_first) {
    if (removes_zero_point(*node)) found.insert(node);
    if (const Node* picked = node->op == Op::matmul ? picked_matrices(*node->inputs[1]) : nullptr) found.insert(picked);
    const bool is_leaf = node->op == Op::weight || node->op == Op::constant || node->op == Op::iota;
    if (!is_leaf && node->op != Op::elementwise && (!is_view(*node) || node->op == Op::chunk)) continue;
    const auto bytes = static_cast<int64_t>(byte_size(node->dtype, node->size().hint()));
    Formula formula = node->op == Op::weight ? Formula{1, bytes, 1, bit_width(node->dtype) <= 8} : Formula();
    for (const Node* input : node->inputs) {
      const auto source = formulas.find(input);
      const Formula part = source != formulas.end() ? source->second : Formula{kMostSteps};
      formula = {formula.steps + part.steps, formula.weight_bytes + part.weight_bytes, formula.weights + part.weights,
                 formula.has_codes || part.has_codes};
    }
    if (formula.steps > kMostSteps) continue;
    formulas.emplace(node, formula);
    const bool is_large = bytes > static_cast<int64_t>(segment_bytes(limits));
    const bool is_dequantized = formula.has_codes && formula.weights <= kMostWeights;
    if (node->op == Op::elementwise && (is_large || is_dequantized) && formula.weight_bytes > 0 &&
        formula.weight_bytes < bytes)
      found.insert(node);
  }
  return found;
}

}  // namespace weft::passes
