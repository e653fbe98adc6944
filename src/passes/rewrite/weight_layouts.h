#pragma once

#include <unordered_map>

#include "passes/rewrite/folded_weights.h"

namespace weft::passes {

// Weights that are stored on the GPU in another form than in the file: they are joined on one axis, and
// permuted. Nothing is lost, so any later variant can read any member through a view.
struct WeightPack {
  struct Member {
    uint32_t slot;
    ir::Extents shape;
    bool operator==(const Member&) const = default;
  };

  ir::DType dtype;
  ir::Axes order;
  int joined_axis;  // Of the members.
  std::vector<Member> members;

  // Where the pack has the joined axis.
  int joined_place() const;
  ir::Extents shape() const;
  // The pack as a formula of its members.
  ir::Value assemble(const std::vector<ir::Value>& values) const;
  bool operator==(const WeightPack&) const = default;
};

// The one GPU layout of each of a session's weights. The first variant that uses a weight decides it.
class WeightLayouts {
 public:
  // Packs take the slots after the model's own weights.
  explicit WeightLayouts(uint32_t weight_count) : weight_count_(weight_count) {}

  // The pack of these weight nodes, unless one of them has another layout already.
  ir::Value request(const ir::Nodes& members, const ir::Axes& order, int joined_axis);
  // The weight, as a view of its pack or as it is in the file. This settles its layout.
  ir::Value read(const ir::Node& weight);
  // Null for any other slot than a pack's.
  const WeightPack* pack(uint32_t slot) const {
    return slot >= weight_count_ && slot - weight_count_ < packs_.size() ? &packs_[slot - weight_count_] : nullptr;
  }
  FoldedWeights& folded() { return folded_; }

 private:
  FoldedWeights folded_;
  uint32_t weight_count_;
  std::vector<WeightPack> packs_;
  std::unordered_map<uint32_t, uint32_t> homes_;  // A weight's slot to that of its pack, or to itself.
};

// A weight, or a view of one, that `x` is an elementwise formula of, such as a cast or the removal of a zero point. It
// has the shape of `x`. Nothing if there is none.
ir::Value weight_behind(const ir::Node& x, int max_steps = 8);

// The order of a weight's axes in a view that only permutes and broadcasts it.
std::optional<ir::Axes> reading_order(const ir::Node& view);

}  // namespace weft::passes
