#include "passes/layout/caches.h"

#include <algorithm>

namespace weft::passes {
namespace {

constexpr int64_t kLongestEntry = 1024;
// Each matrix takes a copy of its own when a cache is moved.
constexpr int64_t kMostMatrices = 4096;

bool has_entries(const Node& node) {
  if (node.rank() < 3 || !is_float(node.dtype) || bit_width(node.dtype) < 16) return false;
  const Dim& entry = node.shape.back();
  return entry.is_constant() && entry.constant() % 4 == 0 && entry.constant() <= kLongestEntry &&
         product(std::span(node.shape).first(node.shape.size() - 2)).hint() <= kMostMatrices;
}

}  // namespace

bool extends_input(const Node& node) {
  return node.op == Op::concat && node.axis() == node.rank() - 2 && node.inputs.size() == 2 &&
         node.inputs[0]->op == Op::input;
}

bool can_grow_in_place(const Node& state, bool has_past, const Limits& limits) {
  if (state.inputs.empty() || !has_entries(state) || state.dim(-2).is_constant()) return false;
  Shape shape = state.shape;
  shape.end()[-2] = cache_capacity(state.dim(-2));
  return (extends_input(state) || !has_past) &&
         is_at_most(product(shape) * (bit_width(state.dtype) / 8), static_cast<int64_t>(segment_bytes(limits)));
}

}  // namespace weft::passes
