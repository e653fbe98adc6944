#pragma once

#include "base/pauses.h"
#include "kernels/schedule.h"
#include "passes/fuse/precision.h"
#include "passes/layout/tensors.h"

namespace weft::kernels {

using namespace ir;  // Kernels are printed from its nodes.
using passes::Group, passes::Storage, passes::TensorId;

struct Binding {
  TensorId tensor;
  uint32_t segment;
  bool is_written;
};

// A shader and what it needs. Its storage buffers come first, then a uniform block: the first workgroup of the
// dispatch, the one past its last, and `uniforms`. So any range of the workgroups can be dispatched on its own.
struct Kernel {
  std::string kind;
  std::shared_ptr<const std::string> wgsl;
  std::vector<Binding> bindings;
  std::vector<Expr> uniforms;
  Dim workgroups;
  Dim flops;
  // If set, each workgroup depends on the one this many before it. A dispatch then starts only this many, and each of
  // those does all of its chain that lies in the range.
  std::optional<Dim> chains;
  const Node* root = nullptr;
  size_t step = 0;
  Nodes work;  // The nodes that it computes, views aside, whose origins name it in reports.
};

// A group, and how its kernels compute it.
struct Step {
  Group group;
  TensorId result;
  Schedule schedule;
};

struct Program : passes::Tensors {
  Target target;
  passes::Precision precision;
  passes::NodeSet range_scalars;
  std::vector<Step> steps;
  std::vector<Kernel> kernels;
  // The pairs of least and greatest elements that stand for a node: those that each workgroup wrote of a root, and
  // those that an `extremes` node is read from.
  std::unordered_map<const Node*, TensorId> extremes;

  // Inputs first.
  Nodes results_of(const Kernel& kernel) const {
    Nodes results = steps[kernel.step].group.results();
    std::ranges::sort(results, {}, &Node::id);
    return results;
  }
};

// Lays out each group's root, chooses its schedule, and prints its kernels. The `outputs` are stored row-major.
Task<Program> generate(passes::Groups groups, const Nodes& outputs, const Target& target, passes::Precision precision,
                       Pauses* pauses);

// The schedules that `reschedule` may give a step, quickest first by their estimates.
Schedules alternatives(Program& program, size_t step, bool asks_all = true);
uint64_t tuning_key(Program& program, size_t step);
// Prints one step's kernels again. No other kernel changes. This may add guards.
void reschedule(Program& program, size_t step, Schedule schedule);

}  // namespace weft::kernels
