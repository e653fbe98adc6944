#pragma once

#include "passes/graph_tools.h"

// How a chunk of each primitive's result follows from chunks of its inputs.
namespace weft::passes {

// Sees an axis as `runs` equal runs, and takes the positions from `begin` up to `end` of each. So the same rows can be
// followed through a reshape that merges them with the images or channels before them.
struct Cut {
  int axis;
  int64_t begin, end, runs = 1;

  int64_t length() const { return end - begin; }
  bool is_parallel_to(const Cut& other) const { return axis == other.axis && runs == other.runs; }
  Shape shape_in(const Node& node) const;
  // The fraction of the node's elements that it takes.
  double fraction_of(const Node& node) const;
};

// For each input: a cut, which is empty if nothing is needed, or nothing if all of it is needed.
using InputCuts = std::vector<std::optional<Cut>>;

// Nothing if the chunk cannot be computed alone. This goes by the hints, and guards nothing.
std::optional<InputCuts> cuts_of_inputs(const Node& node, const Cut& cut);

// The chunk, from those of the inputs that `cuts` describes. All sizes must be constants.
Value compute_chunk(const Node& node, const Cut& cut, const InputCuts& cuts, const std::vector<Value>& inputs);

// `count` positions from `first` in each of the cut's runs.
Value take_chunk(Value x, const Cut& cut, const Dim& first);

}  // namespace weft::passes
