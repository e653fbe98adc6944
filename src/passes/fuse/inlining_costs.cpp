#include "passes/fuse/inlining_costs.h"

#include <algorithm>

namespace weft::passes {
namespace {

constexpr double kMaxTerms = 1024, kMaxDepth = 256;
constexpr int64_t kBranchDepth = 12;

// The most axes of `to` that a reshape works out from one position.
int64_t widest_split(const Shape& from, const Shape& to) {
  int64_t widest = 1, width = 0, from_size = 1, to_size = 1;
  auto next = from.begin();
  for (const Dim& dim : to) {
    if (dim.hint() == 1) continue;
    widest = std::max(widest, ++width);
    to_size *= dim.hint();
    while (from_size < to_size && next != from.end()) from_size *= (next++)->hint();
    if (from_size == to_size) width = 0;
  }
  return widest;
}

}  // namespace

bool is_emulated(const Node& node) {
  return node.op == Op::elementwise && node.dtype == DType::f64 && !is_cast(&node) && node.fn() != Fn::bitcast &&
         node.fn() != Fn::select;
}

int own_cost(const Node& node) {
  if (node.op == Op::reduce || is_emulated(node)) return kCostly;
  if (node.op != Op::elementwise) return node.op == Op::gather || node.op == Op::concat ? 1 : 0;
  switch (node.fn()) {
    case Fn::cast:
    case Fn::strict_cast:
    case Fn::bitcast:
      return 0;
    case Fn::exp:
    case Fn::log:
    case Fn::sqrt:
      return 3;
    case Fn::sin:
    case Fn::cos:
    case Fn::atan:
    case Fn::tanh:
    case Fn::erf:
    case Fn::pow:
      return kCheap;
    default:
      return 1;
  }
}

IndexComplexity IndexComplexity::before(const Node& node) const {
  if (node.op == Op::pad || node.op == Op::concat) return {terms, depth + kBranchDepth};
  if (node.op == Op::conv) return {terms * 2 * (node.rank() - 1), depth + 4};
  if (node.op == Op::reshape) return {terms * widest_split(node.shape, node.inputs[0]->shape), depth + 1};
  return {terms, depth + (node.op == Op::view ? 1 : 0)};
}

IndexComplexity IndexComplexity::after(const Node& rearrangement) const {
  const bool reshapes = rearrangement.op == Op::reshape;
  return {terms * (reshapes ? widest_split(rearrangement.inputs[0]->shape, rearrangement.shape) : 1), depth + 1};
}

bool IndexComplexity::exceeds_limit(double factor) const {
  return static_cast<double>(terms) > factor * kMaxTerms ||
         static_cast<double>(depth) > std::min(factor, 2.0) * kMaxDepth;
}

}  // namespace weft::passes
