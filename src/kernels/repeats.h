#pragma once

#include "kernels/job.h"

namespace weft::kernels {

// Most of a model's layers do the same with other tensors, and emitting kernels is most of planning. So a group that
// repeats an earlier one gets copies of that one's kernels, bound to its own tensors.
class Repeats {
 public:
  // Adds the job's kernels to its program, and gives their schedule.
  Schedule emit(const Job& job);

 private:
  // All that the tiers can learn of a group.
  struct Pattern {
    Nodes nodes;  // Those that its kernels compute or read, then those that tiers only look at.
    std::unordered_map<const Node*, size_t> places;
    std::vector<uint64_t> facts;  // The group's own fields, how the nodes are connected, and how they are held.

    uint64_t hash() const;
    bool is_like(const Pattern& other) const;
  };
  struct Original {
    Pattern pattern;
    Schedule schedule;
    size_t first_kernel, end_kernel;
    std::set<TensorId> tensors{};  // Those that they bind.
  };
  class Describer;

  static bool find_tensors(Original& original, const Program& program, size_t earlier_tensors);
  static void copy(const Original& original, const Pattern& pattern, const Job& job);

  std::unordered_map<uint64_t, Original> originals_;  // By the hash of the pattern.
};

}  // namespace weft::kernels
