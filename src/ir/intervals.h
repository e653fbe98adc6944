#pragma once

#include <functional>

#include "ir/graph.h"

// Interval arithmetic over a graph: bounds on a tensor's elements, without computing them.
namespace weft::ir {

// Both ends are included. NaN is not tracked.
struct Interval {
  double least, most;
};

// All that the type holds.
Interval interval_of(DType type);
Interval interval_of(const HostTensor& data);

class Intervals {
 public:
  // The bounds of an input, a weight or `sizes`, if the caller knows better than the node's type or elements say.
  using Leaves = std::function<std::optional<Interval>(const Node&)>;

  Intervals() = default;
  // Bounds the roots for one call.
  Intervals(const Nodes& roots, std::span<const int64_t> symbols, const Leaves& leaves);

  Interval of(const Node* root) const { return entries_.at(root).bounds; }
  // Whether another call may have other bounds.
  bool varies(const Node* root) const { return entries_.at(root).varies; }

  // Forgets what only other roots need.
  void keep(const Nodes& roots);
  // For another call. It visits only the nodes that vary.
  void update(std::span<const int64_t> symbols, const Leaves& leaves);

 private:
  struct Entry {
    Interval bounds;
    bool varies;
  };
  // Inside a branch of a select, the condition bounds a node more tightly.
  struct Assumption {
    const Node* node;
    Interval bounds;
    int steps_left;
  };

  Interval compute(const Node& node, std::span<const int64_t> symbols, const Leaves& leaves) const;
  Interval of_select(const Node& node) const;
  Interval assuming(const Node* node, Assumption& assumption) const;

  std::unordered_map<const Node*, Entry> entries_;
  Nodes varying_;  // Inputs first.
};

}  // namespace weft::ir
