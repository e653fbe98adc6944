#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// Positions that are computed together, usually four neighbours.
using Lanes = std::vector<Index>;

// Neighbours along the last axis. `row` has the other coordinates.
Lanes along_row(const Index& row, const Expr& first, int64_t count);

// Emits the code for elements of a node: views become index arithmetic, stored nodes become loads, and everything in
// between is computed in registers. This one class serves map kernels and the hooks of all the others.
class Formula {
 public:
  // Range scalars are computed once, before the kernel's own code, which only reads them.
  enum class RangeScalars : uint8_t { read, compute };

  explicit Formula(Body& body, RangeScalars range_scalars = RangeScalars::read)
      : body_(body), job_(body.job()), range_scalars_(range_scalars) {}

  // Says that the kernel holds a node's values already: one for each lane, or one for all.
  void provide(const Node* node, Values values);
  Values values(const Node* node, const Lanes& lanes);
  // The four words that hold eight lanes as f16, if the lanes are only moved, and together, from memory or zeros.
  // Where they are not, the body is left with useless lines.
  std::optional<Values> half_words(const Node* node, const Lanes& lanes);
  // Where a gather finds these lanes in its data.
  Lanes gathered_lanes(const Node& gather, const Lanes& lanes);
  // A variable with one member's part of a reduction over the last axis. A team takes the row `run` terms at a time.
  Value partial_total(const Node& reduction, const Index& row, const Expr& member, int64_t team, int64_t run,
                      bool is_unrolled);
  // Stores the group's root where the anchor's elements at `lanes` lead.
  void store_root(Lanes lanes, const Values& conditions) { store_root(job_.group, std::move(lanes), conditions); }
  // Likewise for one of its parts.
  void store_root(const Group& part, Lanes lanes, const Values& conditions);

 private:
  // An input of a concat or a pad, which holds the lanes for which `condition` is the first to be true.
  struct Choice {
    Value condition;
    const Node* node;
    Index index;
    bool operator==(const Choice& other) const { return condition == other.condition && node == other.node; }
  };

  using Addresses = std::pair<TensorId, std::vector<Expr>>;

  bool is_stored(const Node* node) const;
  // Where the lanes are in memory, if they are.
  std::optional<Addresses> addresses_of(const Node* node, const Lanes& lanes) const;
  Values words_holding(const Node& node, const Lanes& lanes);
  Values rounded_if_needed(const Node& node, Values values);
  Values compute(const Node& node, const Lanes& lanes);
  Values elementwise(const Node& node, const Lanes& lanes);
  Values lane_by_lane(const Node& node, const std::vector<Values>& inputs);
  Values size_elements(const Node& node, const Lanes& lanes);
  Values choose(const Node& node, const Lanes& lanes);
  std::vector<Choice> choices(const Node& node, const Index& index);
  std::optional<Expr> as_index(const Node* node, const Index& index) const;
  Values reduce_serially(const Node& node, const Lanes& lanes);

  Body& body_;
  const Job& job_;
  RangeScalars range_scalars_;
  std::unordered_map<const Node*, Values> provided_;
  // While it is true, a lane's value is the word that holds it.
  bool moves_words_ = false;
  bool can_move_words_ = true;
};

}  // namespace weft::kernels
