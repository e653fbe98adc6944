#include "passes/layout/tensors.h"

#include "passes/layout/axis_order.h"
#include "passes/layout/caches.h"
#include "passes/refusal.h"

namespace weft::passes {
namespace {

template <class T>
std::vector<T> in_order(const std::vector<T>& items, const Axes& order) {
  std::vector<T> ordered;
  for (const int axis : order) ordered.push_back(items[axis]);
  return ordered;
}

Nodes roots_of(const Groups& groups) {
  Nodes roots;
  for (const Group& group : groups) roots.push_back(group.root);
  return roots;
}

}  // namespace

Expr Storage::address(const Index& index) const {
  if (!within) return flatten(in_order(index, order), in_order(shape, order));
  return flatten(index, within->shape) + flatten(within->start, within->shape);
}

Index Storage::index_at(const Expr& address) const {
  const Index ordered = unflatten(address, in_order(shape, order));
  Index index(order.size());
  for (size_t i = 0; i < order.size(); ++i) index[order[i]] = ordered[i];
  return index;
}

TensorId Tensors::add_tensor(const Node* node, DType dtype, Shape shape, Axes order) {
  if (!is_at_most(product(shape), INT32_MAX)) {
    unsupported("{} has more than 2^31 elements, which shaders cannot index; use a smaller batch",
                describe(dtype, shape));
  }
  if (order.empty()) order = consecutive_axes(static_cast<int>(shape.size()));
  const uint32_t segments = segment_count(dtype, product(shape), limits);
  const auto id = static_cast<TensorId>(tensors.size());
  tensors.push_back({node, dtype, std::move(shape), std::move(order), segments});
  if (node != nullptr) stored.emplace(node, id);
  return id;
}

TensorId Tensors::tensor_of(const Node* node) {
  const auto found = stored.find(node);
  return found != stored.end() ? found->second : add_tensor(node, node->dtype, node->shape);
}

TensorId Tensors::tensor_of(const Span& span) {
  const TensorId whole = tensor_of(span.tensor);
  Storage wanted = tensors[whole];
  wanted.node = nullptr;
  wanted.segments = span.segments(limits);
  wanted.within = {whole, span.first_segment(limits), wanted.shape, Index(wanted.shape.size())};
  const auto same = std::ranges::find_if(tensors, [&](const Storage& other) {
    return other.node == nullptr && other.within && other.within->tensor == whole &&
           other.within->first_segment == wanted.within->first_segment && other.segments == wanted.segments;
  });
  const auto id = static_cast<TensorId>(same - tensors.begin());
  if (id == tensors.size()) tensors.push_back(std::move(wanted));
  return id;
}

RootLayouts::RootLayouts(const Groups& groups, const Nodes& outputs)
    : outputs_(outputs.begin(), outputs.end()), chunks_(roots_of(groups)) {}

TensorId RootLayouts::add(const Group& group, Tensors& tensors) const {
  for (const auto& [kind, node] : group.outputs) {
    if (kind == Group::Output::Kind::dense) tensors.tensor_of(node);
    if (kind != Group::Output::Kind::cache) continue;
    Shape shape = node->shape;
    shape.end()[-2] = cache_capacity(node->dim(-2));
    const TensorId id = tensors.add_tensor(node, node->dtype, shape);
    tensors.tensors[id].is_cache = true;
  }
  const Node* root = group.root;
  if (const ChunkPlaces::Place* place = chunks_.find(root)) return add_chunk(root, *place, tensors);
  if (group.root_is_cache() || root->role() == OpTraits::Role::opaque || outputs_.contains(root))
    return tensors.tensor_of(root);
  return tensors.add_tensor(root, root->dtype, root->shape, natural_order(group, tensors));
}

TensorId RootLayouts::add_chunk(const Node* node, const ChunkPlaces::Place& place, Tensors& tensors) const {
  const Span span = chunks_.span(node);
  const TensorId whole = tensors.tensor_of(place.whole);
  const TensorId id = tensors.tensor_of(node);
  Index start = place.start;
  for (int axis = 0; axis < node->rank(); ++axis) {
    if (node->shape[axis] != place.whole->shape[axis])
      start[axis] = uniform_start(start[axis].constant(), node->shape[axis].constant());
  }
  tensors.tensors[id].segments = span.segments(tensors.limits);
  tensors.tensors[id].within = {whole, span.first_segment(tensors.limits), place.whole->shape, start};
  return id;
}

Tensors lay_out_roots(const Groups& groups, const Nodes& outputs, const Limits& limits) {
  const RootLayouts layouts(groups, outputs);
  Tensors tensors{limits};
  Refusals refusals;
  for (const Group& group : groups) refusals.attempt(group.root->origin, [&] { layouts.add(group, tensors); });
  refusals.throw_if_any();
  return tensors;
}

}  // namespace weft::passes
