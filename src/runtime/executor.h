#pragma once

#include "runtime/backlog.h"
#include "runtime/variant_cache.h"

namespace weft::runtime {

// Sees each stage that runs.
struct Observer {
  bool times_dispatches = false;
  std::function<void(const Replay&, const std::vector<double>& milliseconds)> on_stage;
  // If set, it submits the stage's dispatches itself.
  std::function<Task<>(const Replay&)> run_dispatches{};
  // If set, they decide what the GPU's values would: one that a node has asked to read, and how often a Loop runs.
  std::function<ir::HostTensor(const onnx::Node&, const Replay&, const ir::HostTensor&)> replace_read{};
  std::function<int64_t(const onnx::Node&, const onnx::Graph& body, const StageValues& operands)> decide_iterations{};
};

// One run of a model: its stages in turn, and the subgraphs that they call.
class Executor {
 public:
  Executor(VariantCache& variants, Resources& resources, Backlog& backlog, AbortFlag abort, const Observer* observer,
           OuterAllocator allocate_outer, Meanwhile& meanwhile)
      : variants_(variants),
        resources_(resources),
        backlog_(backlog),
        abort_(std::move(abort)),
        observer_(observer),
        allocate_outer_(allocate_outer),
        meanwhile_(meanwhile) {}

  Task<StageValues> run_graph(const ops::Stage& entry, StageValues arguments,
                              const std::vector<Destination>& destinations);

 private:
  // Waiting now and then bounds the queued work, and lets an asynchronous host abort.
  static constexpr int64_t kIterationsInFlight = 64;

  Task<StageValues> run_stage(Replay& replay, const StageValues& arguments,
                              const std::vector<Destination>& destinations);
  Task<StageValues> run_loop(const ops::Stage& body, StageValues operands, std::optional<int64_t> iterations);
  Task<StageValues> run_scan(const ops::Stage& body, StageValues operands, size_t state_count);
  std::shared_ptr<IndexReport> collect_report(const Replay& replay, Collector& collector) const;
  // Returns the caches that the stage will fill. `attached` has the buffers for its other results.
  Task<std::vector<Tensor>> feed(Replay& replay, const std::vector<const StageValue*>& inputs,
                                 Replay::Attachments attached);

  VariantCache& variants_;
  Resources& resources_;
  Backlog& backlog_;
  AbortFlag abort_;
  const Observer* observer_;
  OuterAllocator allocate_outer_;
  Meanwhile& meanwhile_;
  int running_loops_ = 0;
};

}  // namespace weft::runtime
