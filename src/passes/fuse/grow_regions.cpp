#include <algorithm>
#include <map>

#include "base/text.h"
#include "ir/index.h"
#include "passes/fuse/inlining_costs.h"
#include "passes/fuse/regions.h"

namespace weft::passes {
namespace {

constexpr size_t kMaxRegionNodes = 96;
// A kernel walks the path both ways, and then on to the epilogue's operands.
constexpr double kMaxPathComplexity = 1.0 / 8;

// How a member's elements relate to the anchor's.
struct Placement {
  Index index;  // Of the element that the anchor's element (i0, i1, ...) leads to.
  Nodes path;
  bool per_row = false;  // One element for each reduced row, in the rows' order.
  IndexComplexity complexity{};

  Placement after(const Node& rearrangement) const {
    Placement moved{index_after(rearrangement, index), path, per_row, complexity.after(rearrangement)};
    moved.path.push_back(&rearrangement);
    return moved;
  }
};

// Follows the users of some seeds in graph order, for as long as each can be computed from one element of the anchor.
// The region ends at the last node that everything before it flows into.
class Growth {
 public:
  Growth(Region region, const RegionContext& context) : best_(region), region_(std::move(region)), context_(context) {
    const Node* anchor = region_.group.anchor;
    const Shape& shape = anchor->op == Op::reduce ? anchor->inputs[0]->shape : anchor->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      identity_.push_back(Expr::variable(format("i{}", axis), shape[axis]));
  }

  Region from(const Nodes& seeds) {
    for (const Node* seed : seeds) frontier_.emplace(seed->id, seed);
    while (!frontier_.empty() && region_.members.size() < kMaxRegionNodes) {
      const Node* node = frontier_.extract(frontier_.begin()).mapped();
      std::optional<Placement> placement =
          context_.claimed[node->id] && node != region_.group.anchor ? std::nullopt : place(*node);
      if (!placement || placement->complexity.exceeds_limit(kMaxPathComplexity)) break;
      admit(node, std::move(*placement));
      if (context_.uses.is_root(node)) break;
    }
    return best_;
  }

 private:
  void admit(const Node* node, Placement placement) {
    if (node != region_.group.anchor) region_.members.push_back(node);
    if (node->op == Op::reduce) region_.group.prologue.reductions.push_back(node);
    // A view at the end would gain nothing, since whoever reads it looks through it.
    const bool ends_well =
        frontier_.empty() && ((!is_view(*node) && !is_widening_cast(node)) || context_.uses.is_root(node));
    if (ends_well && context_.fits(region_.members, node)) {
      best_ = region_;
      best_.group.root = node;
      best_.group.path = placement.path;
      best_.group.root_is_row = placement.per_row;
    }
    placements_[node] = std::move(placement);
    for (const Node* user : context_.uses.users(node)) frontier_.emplace(user->id, user);
  }

  std::optional<Placement> place(const Node& node) const {
    if (is_emulated(node)) return std::nullopt;
    const Placement* input = nullptr;
    for (const Node* x : node.inputs) {
      const auto found = placements_.find(x);
      if (found == placements_.end()) continue;
      if (input != nullptr && (input->per_row != found->second.per_row || input->index != found->second.index))
        return std::nullopt;
      input = &found->second;
    }
    if (node.op == Op::reduce) return place_reduction(node, input);
    if (input == nullptr) return Placement{identity_, {}};
    if (node.op == Op::elementwise) return *input;
    if (input->per_row) return place_row_view(node, *input);
    return is_rearrangement(node) ? std::optional(input->after(node)) : std::nullopt;
  }

  std::optional<Placement> place_reduction(const Node& node, const Placement* input) const {
    const Node& anchor = *region_.group.anchor;
    if (anchor.op != Op::reduce || node.reduced_axes() != anchor.reduced_axes() ||
        node.inputs[0]->shape != anchor.inputs[0]->shape)
      return std::nullopt;
    if (input != nullptr && (input->per_row || input->index != identity_)) return std::nullopt;
    Index row = identity_;
    for (const int axis : anchor.reduced_axes()) row[axis] = 0;
    return Placement{row, {}, true};
  }

  // A row's statistic may be rearranged, or spread back over the row that it came from.
  std::optional<Placement> place_row_view(const Node& node, const Placement& input) const {
    if (is_rearrangement(node)) return input.after(node);
    const bool covers_row = node.op == Op::view && node.shape == region_.group.anchor->inputs[0]->shape &&
                            index_before(node, identity_) == input.index;
    return covers_row ? std::optional(Placement{identity_, {}}) : std::nullopt;
  }

  Region best_, region_;
  const RegionContext& context_;
  Index identity_;
  std::map<uint32_t, const Node*> frontier_;
  std::map<const Node*, Placement> placements_;
};

// Other reductions of the same data over the same axes, as in mean(x * x) - mean(x)^2.
Nodes siblings_of(const Node* reduction, const RegionContext& context) {
  constexpr size_t kMaxSearched = 16;
  const auto is_same_data = [](const Node* node) {
    return is_float_cast(node) || (node->op == Op::elementwise && node->inputs.front() == node->inputs.back());
  };
  const Node* data = reduction->inputs[0];
  while (is_same_data(data)) data = data->inputs[0];
  Nodes siblings;
  Nodes searched = {data};
  for (size_t i = 0; i < searched.size() && i < kMaxSearched; ++i) {
    for (const Node* user : context.uses.users(searched[i])) {
      if (is_same_data(user)) searched.push_back(user);
      if (user->op == Op::reduce && user->reduced_axes() == reduction->reduced_axes() && user->id >= reduction->id &&
          !context.claimed[user->id])
        siblings.push_back(user);
    }
  }
  return siblings;
}

}  // namespace

Region with_epilogue(Region region, const RegionContext& context) {
  const Node* anchor = region.group.anchor;
  return Growth(std::move(region), context).from({anchor});
}

Region grow_rows(const Node* reduction, const RegionContext& context) {
  const Region seed{{.kind = Group::Kind::rows, .root = reduction, .anchor = reduction, .root_is_row = true},
                    {reduction}};
  Region region = Growth(seed, context).from({reduction});
  if (const Nodes siblings = siblings_of(reduction, context); siblings.size() > 1) {
    Region shared = Growth(seed, context).from(siblings);
    if (shared.group.prologue.reductions.size() > region.group.prologue.reductions.size()) region = std::move(shared);
  }
  if (region.group.prologue.reductions.empty()) region.group.prologue.reductions = {reduction};
  return region;
}

}  // namespace weft::passes
