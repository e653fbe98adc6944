#include "passes/rewrite/weight_layouts.h"

#include <algorithm>

#include "passes/rewrite/rewrites.h"

namespace weft::passes {

int WeightPack::joined_place() const { return static_cast<int>(std::ranges::find(order, joined_axis) - order.begin()); }

Extents WeightPack::shape() const {
  Extents shape;
  for (const int axis : order) shape.push_back(members[0].shape[axis]);
  for (size_t i = 1; i < members.size(); ++i) shape[joined_place()] += members[i].shape[joined_axis];
  return shape;
}

Value WeightPack::assemble(const std::vector<Value>& values) const {
  std::vector<Value> parts;
  for (const Value& value : values) parts.push_back(permute(value, order));
  return concat(parts, joined_place());
}

Value WeightLayouts::request(const Nodes& members, const Axes& order, int joined_axis) {
  WeightPack wanted{members[0]->dtype, order, joined_axis, {}};
  for (const Node* member : members) {
    wanted.members.push_back({member->slot(), {}});
    for (const Dim& dim : member->shape) wanted.members.back().shape.push_back(dim.constant());
  }
  if (std::none_of(members.begin(), members.end(), [&](const Node* member) {
        return homes_.contains(member->slot()) || pack(member->slot()) != nullptr;
      })) {
    for (const Node* member : members) homes_[member->slot()] = weight_count_ + static_cast<uint32_t>(packs_.size());
    packs_.push_back(wanted);
  }
  const auto home = homes_.find(members[0]->slot());
  if (home == homes_.end() || pack(home->second) == nullptr || *pack(home->second) != wanted) return {};
  return weight(*members[0]->graph, home->second, wanted.dtype, wanted.shape());
}

Value WeightLayouts::read(const Node& weight) {
  const uint32_t home = homes_.try_emplace(weight.slot(), weight.slot()).first->second;
  if (home == weight.slot()) return &weight;
  const WeightPack& packed = *pack(home);
  const int joined_axis = packed.joined_axis;
  int64_t start = 0;
  for (size_t i = 0; packed.members[i].slot != weight.slot(); ++i) start += packed.members[i].shape[joined_axis];
  const Value whole = ir::weight(*weight.graph, home, packed.dtype, packed.shape());
  return permute(slice(whole, packed.joined_place(), start, weight.shape[joined_axis]), inverse_of(packed.order));
}

Value weight_behind(const Node& x, int max_steps) {
  if (x.op == Op::weight) return &x;
  if (max_steps == 0) return {};
  const Node* source = x.op == Op::view ? x.inputs[0] : nullptr;
  if (x.op == Op::elementwise) {
    const auto is_broadcast = [](const Node* input) { return spreads(*input); };
    if (!std::all_of(x.inputs.begin() + 1, x.inputs.end(), is_broadcast)) return {};
    source = x.inputs[0];
  }
  const Value weight = source != nullptr ? weight_behind(*source, max_steps - 1) : Value();
  return weight && x.op == Op::view ? rebuild(x, {weight.node()}, weight.dtype()) : weight;
}

std::optional<Axes> reading_order(const Node& view) {
  if (view.op != Op::view || view.inputs[0]->op != Op::weight) return std::nullopt;
  const Node& weight = *view.inputs[0];
  Axes order;
  for (int axis = 0; axis < weight.rank(); ++axis) {
    if (weight.shape[axis] == 1) order.push_back(axis);
  }
  for (int o = 0; o < view.rank(); ++o) {
    const int axis = view.view().axes[o];
    if (axis < 0) continue;
    if (view.view().steps[o] != 1 || view.shape[o] != weight.shape[axis] ||
        std::count(order.begin(), order.end(), axis) != 0)
      return std::nullopt;
    order.push_back(axis);
  }
  return std::ssize(order) == weight.rank() ? std::optional(order) : std::nullopt;
}

Nodes place_weights(const Nodes& roots, const RewriteContext& context) {
  const auto& [target, weights] = context;
  for (const Node* node : reachable(roots)) {
    const Value read = node->op == Op::view ? weight_behind(*node) : Value();
    const std::optional<Axes> order = read ? reading_order(*read.node()) : std::nullopt;
    if (!order) continue;
    const Node* weight = read.node()->inputs[0];
    Axes walked = *order;
    std::erase_if(walked, [&](int axis) { return weight->shape[axis] == 1; });
    const bool fits = byte_size(weight->dtype, weight->size().constant()) <= segment_bytes(target.limits);
    if (fits && !std::is_sorted(walked.begin(), walked.end())) weights.request({weight}, *order, order->back());
  }
  return rewrite(roots, [&](const Node& node, const Nodes& /*inputs*/) {
    return node.op == Op::weight ? context.weights.read(node) : Value();
  });
}

}  // namespace weft::passes
