#pragma once

#include "passes/layout/tensors.h"
#include "passes/partition/crop.h"

namespace weft::passes {

// Finds the cheapest way to keep a graph's activations within some bytes. A chain of kernels is run once for each
// chunk of its result, so that the tensors within it exist only as chunks.
class ChunkPlanner {
 public:
  struct Chain {
    size_t first, last;  // Groups.
    int axis;
    int64_t length;
    uint64_t peak;
    double cost;
  };
  using Chains = std::vector<Chain>;

  // All sizes must be constants. `results` may hold leaves too.
  ChunkPlanner(const Nodes& results, Groups groups, const Target& target);

  // These count the tensors that are alive together. Arenas and kernels' scratch space take somewhat more.
  std::optional<Chains> find(uint64_t bytes);
  uint64_t least_bytes();
  // What the chains add to the time of a run, as a fraction of it.
  double slowdown(const Chains& chains) const;
  uint64_t most_bytes(const Chains& chains = {}) const;

  // The results, built again with the chains cut.
  Nodes apply(const Chains& chains, Graph& into) const;

 private:
  // An input or a group's root. Group i stores tensor i.
  struct Tensor {
    uint64_t bytes;
    size_t first, last;  // Groups.
  };

  void add_tensors(const Limits& limits);
  Crop sample(size_t first, size_t last, int axis, int64_t length) const;
  const Chains& chains_ending_at(size_t last, int axis, int64_t length);
  bool survives_cutting(size_t group, const Crop& crop) const;
  double work_of(const Group& group) const;
  double cost_of(size_t group, const Crop& crop, int64_t chunks) const;

  Nodes results_;
  Uses uses_;
  Groups groups_;
  Tensors layouts_;
  DeviceModel device_;
  std::vector<Tensor> tensors_;
  std::unordered_map<const Node*, size_t> numbers_;
  std::vector<std::vector<size_t>> operands_;
  std::vector<uint64_t> alive_, surviving_;  // While each group runs, and after it.
  std::map<std::tuple<size_t, int, int64_t>, Chains> known_;
};

}  // namespace weft::passes
