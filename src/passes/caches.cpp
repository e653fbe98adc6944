#include "passes/caches.h"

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
  return node.op == Op::concat && node.axes[0] == node.rank() - 2 && node.inputs.size() == 2 &&
         node.inputs[0]->op == Op::input;
}

Nodes find_caches(const Nodes& roots, const std::vector<Shape>& input_shapes, const Limits& limits) {
  Nodes caches;
  for (const Node* root : roots) {
    if (root->inputs.empty() || !has_entries(*root) || Value(root).dim(-2).is_constant()) continue;
    Shape shape = root->shape;
    Dim& length = shape[shape.size() - 2];
    length = extends_input(*root) ? Value(root->inputs[0]).dim(-2) : 0;
    if (std::ranges::count(input_shapes, shape) == 0) continue;
    length = cache_capacity(Value(root).dim(-2));
    if (is_at_most(product(shape) * (bit_width(root->dtype) / 8), static_cast<int64_t>(segment_bytes(limits))))
      caches.push_back(root);
  }
  return caches;
}

}  // namespace weft::passes
