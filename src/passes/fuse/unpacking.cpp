#include "passes/fuse/unpacking.h"

#include "ir/index.h"
#include "passes/layout/segments.h"
#include "passes/trace.h"

namespace weft::passes {

namespace {

// A short elementwise formula of weights and constants.
struct WeightFormula {
  int steps = 1;
  uint64_t weight_bytes = 0;
  int weights = 0;
  bool has_codes = false;  // Whether a weight is quantised.
};
using WeightFormulas = std::unordered_map<const Node*, WeightFormula>;

bool removes_zero_point(const Node& node) {
  return node.dtype == DType::i32 && is_call_of(&node, Fn::sub) && is_cast(node.inputs[0]) &&
         bit_width(node.inputs[0]->inputs[0]->dtype) <= 8 && spreads(*node.inputs[1]);
}

WeightFormulas find_weight_formulas(const Nodes& inputs_first) {
  constexpr int kMostSteps = 64;
  WeightFormulas formulas;
  for (const Node* node : inputs_first) {
    const bool is_leaf = node->op == Op::weight || node->op == Op::constant || node->op == Op::iota;
    if (!is_leaf && node->op != Op::elementwise && (!is_view(*node) || node->op == Op::chunk)) continue;
    WeightFormula whole;
    if (node->op == Op::weight) whole = {1, hinted_bytes(*node), 1, bit_width(node->dtype) <= 8};
    for (const Node* input : node->inputs) {
      const auto source = formulas.find(input);
      const WeightFormula part = source != formulas.end() ? source->second : WeightFormula{kMostSteps};
      whole = {whole.steps + part.steps, whole.weight_bytes + part.weight_bytes, whole.weights + part.weights,
               whole.has_codes || part.has_codes};
    }
    if (whole.steps <= kMostSteps) formulas.emplace(node, whole);
  }
  return formulas;
}

// The input for whose codes, scales and zero points the node's kernel always has bindings, if any.
const Node* decoded_operand(const Node& node) {
  if (is_product(node)) return node.inputs[1];
  return node.op == Op::gather && node.inputs[0]->rank() <= 3 ? node.inputs[0] : nullptr;
}

}  // namespace

NodeSet find_unpacking(const Nodes& inputs_first, const Limits& limits) {
  constexpr int kMostWeights = 3;
  const WeightFormulas formulas = find_weight_formulas(inputs_first);
  NodeSet found, read_otherwise;
  for (auto next = inputs_first.rbegin(); next != inputs_first.rend(); ++next) {
    const Node* node = *next;
    if (removes_zero_point(*node)) found.insert(node);
    if (const Node* picked = node->op == Op::matmul ? picked_matrices(*node->inputs[1]) : nullptr) found.insert(picked);

    const auto known = formulas.find(node);
    const WeightFormula formula = known != formulas.end() ? known->second : WeightFormula();
    const bool decodes = formula.has_codes && formula.weights <= kMostWeights && !read_otherwise.contains(node);
    for (const Node* input : node->inputs) {
      if (!decodes && input != decoded_operand(*node) && formulas.contains(input)) read_otherwise.insert(input);
    }
    if (node->op != Op::elementwise || formula.weight_bytes == 0) continue;
    const uint64_t bytes = hinted_bytes(*node);
    if (formula.weight_bytes < bytes && (decodes || bytes > segment_bytes(limits))) found.insert(node);
  }
  return found;
}

}  // namespace weft::passes
