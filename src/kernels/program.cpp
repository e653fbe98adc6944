#include "kernels/program.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "ir/division_memo.h"
#include "kernels/extremes.h"
#include "kernels/kernels.h"
#include "kernels/layout.h"
#include "kernels/refusal.h"
#include "kernels/sharing.h"
#include "passes/caches.h"
#include "passes/fuse_decoding.h"

namespace weft::kernels {
namespace {

template <class T>
std::vector<T> in_order(const std::vector<T>& items, const Axes& order) {
  std::vector<T> ordered;
  for (const int axis : order) ordered.push_back(items[axis]);
  return ordered;
}

TensorId add_cache(Program& program, const Node* node, const Limits& limits) {
  Shape shape = node->shape;
  shape.end()[-2] = passes::cache_capacity(shape.end()[-2]);
  const TensorId id = program.add_tensor(node, node->dtype, shape, {}, limits);
  program.tensors[id].is_cache = true;
  return id;
}

void add_kernels(const Job& job) {
  switch (job.group.kind) {
    case passes::Group::Kind::map:
      return job.group.stores_cache ? add_append(job) : add_map(job);
    case passes::Group::Kind::rows:
      return add_rows(job);
    case passes::Group::Kind::matmul:
      return job.group.stages_left ? add_staged_matmul(job) : add_matmul(job);
    case passes::Group::Kind::attention:
      return passes::has_lone_query(job.group) ? add_split_attention(job) : add_attention(job);
    case passes::Group::Kind::primitive:
      break;
  }
  switch (job.group.root->op) {
    case Op::scatter:
      return add_scatter(job);
    case Op::scan:
      return add_scan(job);
    case Op::sort:
      return add_sort(job);
    case Op::recurrent:
      return add_recurrent(job);
    case Op::suppress:
      return add_suppress(job);
    default:
      unsupported("there is no kernel for {}", name(job.group.root->op));
  }
}

Nodes roots_of(const std::vector<passes::Group>& groups) {
  Nodes roots;
  for (const passes::Group& group : groups) roots.push_back(group.root);
  return roots;
}

// Gives each group's root its storage, in the groups' order.
class RootStorage {
 public:
  RootStorage(const std::vector<passes::Group>& groups, const Nodes& outputs, const Limits& limits)
      : outputs_(outputs.begin(), outputs.end()), parts_(roots_of(groups)), limits_(limits) {}

  TensorId add(const passes::Group& group, Program& program) const {
    const Node* root = group.root;
    if (const passes::Parts::Place* place = parts_.find(root)) return add_part(root, *place, program);
    if (passes::is_assembly(*root)) return program.tensor_of(root, limits_);
    const bool is_free = !outputs_.contains(root) && group.kind != passes::Group::Kind::primitive;
    return program.add_tensor(root, root->dtype, root->shape, is_free ? natural_order(group, program) : Axes(),
                              limits_);
  }

 private:
  TensorId add_part(const Node* part, const passes::Parts::Place& place, Program& program) const {
    const passes::Span span = parts_.span(part);
    const TensorId whole = program.tensor_of(place.whole, limits_);
    const TensorId id = program.tensor_of(part, limits_);
    Index start = place.start;
    for (int axis = 0; axis < part->rank(); ++axis) {
      if (part->shape[axis] != place.whole->shape[axis])
        start[axis] = passes::uniform_start(start[axis].constant(), part->shape[axis].constant());
    }
    program.tensors[id].segments = span.segments(limits_);
    program.tensors[id].within = {whole, span.first_segment(limits_), place.whole->shape, start};
    return id;
  }

  std::unordered_set<const Node*> outputs_;
  passes::Parts parts_;
  Limits limits_;
};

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

TensorId Program::add_tensor(const Node* node, DType dtype, Shape shape, Axes order, const Limits& limits) {
  if (!is_at_most(product(shape), INT32_MAX)) {
    unsupported("{} has more than 2^31 elements, which shaders cannot index; use a smaller batch",
                describe(dtype, shape));
  }
  if (order.empty()) order = passes::consecutive_axes(static_cast<int>(shape.size()));
  const uint32_t segments = passes::segment_count(dtype, product(shape), limits);
  const auto id = static_cast<TensorId>(tensors.size());
  tensors.push_back({node, dtype, std::move(shape), std::move(order), segments});
  if (node != nullptr) stored.emplace(node, id);
  return id;
}

TensorId Program::tensor_of(const Node* node, const Limits& limits) {
  const auto found = stored.find(node);
  return found != stored.end() ? found->second : add_tensor(node, node->dtype, node->shape, {}, limits);
}

TensorId Program::window(const passes::Span& span, const Limits& limits) {
  const TensorId whole = tensor_of(span.tensor, limits);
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

Program lay_out_roots(const std::vector<passes::Group>& groups, const Nodes& outputs, const Limits& limits) {
  const RootStorage storage(groups, outputs, limits);
  Program program;
  Refusals refusals;
  for (const passes::Group& group : groups) refusals.attempt(group.root->origin, [&] { storage.add(group, program); });
  refusals.throw_if_any();
  return program;
}

Program generate(const std::vector<passes::Group>& groups, const Nodes& outputs, const Target& target,
                 std::optional<uint32_t> zeroed_kernel, bool outputs_are_observed) {
  const DivisionMemo memo;
  const RootStorage storage(groups, outputs, target.limits);
  Program program;
  program.precision = passes::choose_precision(groups, outputs, outputs_are_observed);
  const Target remaining = prepare_extremes(groups, program, target);
  const auto add_group = [&](const passes::Group& group) {
    const Node* root = group.root;
    if (root->op == Op::extremes) return add_extremes({group, 0, program, remaining, zeroed_kernel});
    for (const Node* cache : group.extended_caches) add_cache(program, cache, target.limits);
    const TensorId result = group.stores_cache ? add_cache(program, root, target.limits) : storage.add(group, program);
    if (!passes::is_assembly(*root)) add_kernels({group, result, program, remaining, zeroed_kernel});
  };
  Refusals refusals;
  for (const passes::Group& group : groups) refusals.attempt(group.root->origin, [&] { add_group(group); });
  refusals.throw_if_any();
  share_shaders(program);
  return program;
}

}  // namespace weft::kernels
