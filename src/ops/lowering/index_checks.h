#pragma once

#include <map>

#include "base/error.h"
#include "ir/build.h"
#include "ir/intervals.h"
#include "ops/lowering/signature.h"

namespace weft::ops {

// Says that every element of an integer tensor must lie between `least` and `most`.
struct IndexCheck {
  ir::Value values;
  ir::Dim least, most;
  uint32_t origin;
  std::string subject;  // The node, and what the values are to it.
  const char* remedy;

  Error fault(int64_t value, std::span<const int64_t> symbols) const;
};

// The bounds of the integer weights that are known, by slot.
using WeightIntervals = std::map<uint32_t, ir::Interval>;

// A stage's checks. Intervals prove most of them, once or in each call, for microseconds of the host's time. The GPU
// makes the others, and gives a report with one word for each.
class IndexChecks {
 public:
  struct Verdict {
    bool is_decided = true;  // Otherwise this call needs a variant that leaves more to the GPU.
    std::optional<Error> fault{};
  };
  using List = std::vector<IndexCheck>;

  void add(IndexCheck check);
  size_t count() const { return on_host_.size(); }
  // Withdraws all but the first so many that were added.
  void truncate(size_t count) { on_host_.resize(count); }
  // Marks a node whose elements no call's arguments tell.
  void add_random(const ir::Node* node) { random_.push_back(node); }

  // Decides from one call where each check is made. All else needs this first.
  void place(const Arguments& arguments, std::span<const int64_t> symbols, const WeightIntervals& weights);
  Verdict on_host(const Arguments& arguments, std::span<const int64_t> symbols) const;
  // Both are null if the GPU has nothing to check.
  ir::Value report() const { return report_; }
  const std::shared_ptr<const List>& on_gpu() const { return on_gpu_; }

 private:
  using Inputs = std::vector<const Argument*>;

  ir::Intervals::Leaves leaves(const Inputs& inputs, const WeightIntervals& weights) const;
  bool is_proven(const IndexCheck& check, std::span<const int64_t> symbols) const;
  Verdict evaluate(const IndexCheck& check, const Inputs& inputs, std::span<const int64_t> symbols,
                   bool& is_constant) const;

  List on_host_;
  std::shared_ptr<const List> on_gpu_;
  ir::Value report_;
  ir::Nodes random_;
  mutable ir::Intervals intervals_;  // Of the latest call.
};

// The first fault in a report. It does not look at the checks' values, whose graph may be gone.
std::optional<Error> fault_in(const ir::HostTensor& report, const IndexChecks::List& checks,
                              std::span<const int64_t> symbols);

}  // namespace weft::ops
