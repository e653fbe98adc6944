#include <algorithm>

#include "passes/fuse/regions.h"
#include "passes/rewrite/join_slices.h"
#include "passes/rewrite/rewrites.h"
#include "passes/rewrite/split_reduction.h"
#include "passes/rewrite/split_rows.h"

namespace weft::passes {
namespace {

// A tree of concats, each within the bindings of one kernel.
Value split_concat(std::vector<Value> parts, int axis, size_t fan_in) {
  if (parts.size() <= fan_in) return concat(parts, axis);
  std::vector<Value> joined;
  for (size_t first = 0; first < parts.size(); first += fan_in) {
    const auto some = std::span(parts).subspan(first, std::min(fan_in, parts.size() - first));
    joined.push_back(concat({some.begin(), some.end()}, axis));
  }
  return split_concat(std::move(joined), axis, fan_in);
}

// Attention takes any number of keys, and splitting its softmax would hide it from `fuse`.
NodeSet parts_of_attention(const Nodes& roots) {
  const Uses uses(roots);
  const std::vector<bool> claimed(uses.id_count());
  const RegionContext context{uses, claimed, [](const Nodes& /*members*/, const Node* /*root*/) { return true; }};
  NodeSet parts;
  for (const Node* node : uses.nodes()) {
    if (const std::optional<Region> attention = node->op == Op::matmul ? match_attention(node, context) : std::nullopt)
      parts.insert(attention->members.begin(), attention->members.end());
  }
  return parts;
}

}  // namespace

Nodes split_oversized(const Nodes& roots, const RewriteContext& context) {
  const size_t fan_in = std::min(context.target.limits.max_storage_buffers, 16U) - 1;
  const NodeSet in_attention = parts_of_attention(roots);
  return rewrite(roots, [&](const Node& node, const Nodes& inputs) {
    if (node.op == Op::reduce && !in_attention.contains(&node))
      return split_reduction(inputs[0], node.reduced_axes(), node.reduction(), context.target.model);
    if (node.op == Op::scan) return scan_in_blocks(inputs[0], node.reduction());
    if (node.op == Op::sort) return argsort_in_blocks(inputs[0]);
    if (const Value view = node.op == Op::concat && inputs.size() > fan_in ? join_slices(inputs, node.axis()) : Value())
      return view;
    if (node.op == Op::concat) return split_concat({inputs.begin(), inputs.end()}, node.axis(), fan_in);
    if (node.op == Op::matmul && !has_product_kernels(node.dtype)) {
      return squeeze(reduce_sum(unsqueeze(inputs[0], -1) * unsqueeze(inputs[1], -3), {-2}), -2);
    }
    return Value();
  });
}

}  // namespace weft::passes
