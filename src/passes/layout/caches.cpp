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

// The node without zeros after its entries.
const Node* unpadded(const Node* node) {
  if (node->op != Op::pad || node->rank() < 2) return node;
  const std::optional<HostTensor> fill = uniform_value(node->inputs[1]);
  const Node* x = node->inputs[0];
  for (int axis = 0; axis < node->rank(); ++axis) {
    if (node->offsets()[axis] != 0 || (axis != node->rank() - 2 && node->shape[axis] != x->shape[axis])) return node;
  }
  return fill && fill->bits(0) == 0 ? x : node;
}

// The input whose first entries the node shows, or null.
const Node* input_behind(const Node* node) {
  if (node->op != Op::view) return node->op == Op::input ? node : nullptr;
  const Node* x = node->inputs[0];
  if (x->op != Op::input || x->rank() != node->rank()) return nullptr;
  for (int axis = 0; axis < node->rank(); ++axis) {
    const bool walks = node->shape[axis] == 1 || (node->view().axes[axis] == axis && node->view().steps[axis] == 1);
    if (!walks || node->offsets()[axis] != 0 || (axis != node->rank() - 2 && node->shape[axis] != x->shape[axis]))
      return nullptr;
  }
  return x;
}

}  // namespace

Extension extension_of(const Node& cache) {
  if (const std::optional<Splice> splice = Splice::of(cache)) {
    if (const Node* past = input_behind(unpadded(splice->earlier))) return {past, splice->fresh, splice};
  }
  const bool joins = cache.op == Op::concat && cache.axis() == cache.rank() - 2 && cache.inputs.size() == 2;
  const Node* past = joins ? input_behind(cache.inputs[0]) : nullptr;
  return {past, past != nullptr ? cache.inputs[1] : &cache};
}

const Node* growing_part(const Node& state, bool has_past, const Limits& limits) {
  const Node* part = unpadded(&state);
  if (part->inputs.empty() || !has_entries(*part) || part->dim(-2).is_constant()) return nullptr;
  // These kernels take a tensor as one run of memory.
  if (part->role() == OpTraits::Role::opaque) return nullptr;
  if (extension_of(*part).past == nullptr && has_past && part == &state) return nullptr;
  Shape shape = part->shape;
  shape.end()[-2] = cache_capacity(part->dim(-2));
  const Dim bytes = product(shape) * (bit_width(part->dtype) / 8);
  return is_at_most(bytes, static_cast<int64_t>(segment_bytes(limits))) ? part : nullptr;
}

}  // namespace weft::passes
