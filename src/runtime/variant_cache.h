#pragma once

#include <list>

#include "runtime/memory/arenas.h"
#include "runtime/memory/shrink_policy.h"
#include "runtime/replay.h"

namespace weft::runtime {

// The compiled variants of a session's stages, and the arenas that they share.
class VariantCache {
 public:
  VariantCache(const onnx::Model& model, Resources& resources, Weights& weights, const SessionOptions& options)
      : model_(model), resources_(resources), weights_(weights), options_(options), arenas_(resources, [this] {
          unbind();
        }) {}

  // Before anything is compiled.
  void set_weight_intervals(ops::WeightIntervals intervals) { weight_intervals_ = std::move(intervals); }
  const std::string& label_of(const onnx::Node& node) const { return model_.node_labels[node.number]; }

  // A run holds this from before it prepares a stage until it has its results.
  Arenas::Lease lease_arenas() { return arenas_.lease(); }

  // A variant that is ready to run these arguments. In the steady state this only checks guards and indices.
  Task<std::shared_ptr<Replay>> prepare(const ops::Stage& stage, const ops::Arguments& arguments, AbortFlag abort);
  // Compiles for made-up arguments and loads the weights, unless the stage turns out to depend on their values.
  Task<> warm_up(const ops::Stage& stage, const ops::Arguments& arguments, AbortFlag abort);
  // Drops everything that a device error may have left invalid.
  void clear();

  // A run tells of each stage, and then of its end, while it holds the lease. Memory that it has left far from full may
  // go.
  void note_use(const Replay& replay) { used_bytes_ = std::max(used_bytes_, replay.used_bytes()); }
  void end_run();

 private:
  using Replays = std::list<std::shared_ptr<Replay>>;  // Most recently used first.

  ops::LoweredStage lower(const ops::Stage& stage, const ops::Arguments& arguments);
  Variant compile(const ops::Stage& stage, ops::LoweredStage lowered);
  void add(Replays& replays, Variant variant);
  uint64_t needed_by(const kernels::Program& program, const std::vector<kernels::TensorId>& outputs,
                     std::span<const int64_t> symbols) const;
  // Whether the host's share of the stage's checks suits this call. Throws if it finds a bad index.
  bool passes_checks(const ops::LoweredStage& stage, const ops::Arguments& arguments,
                     std::span<const int64_t> symbols) const;
  void check_budget(const Variant& variant) const;
  bool fits_budget(const Replay& replay, uint64_t arena_bytes) const;
  void draw(const ops::Stage& stage, std::span<int64_t> symbols);
  void grow_arenas(const Replay& replay);
  void unbind();

  const onnx::Model& model_;
  Resources& resources_;
  Weights& weights_;
  const SessionOptions& options_;
  Arenas arenas_;
  std::map<ops::Stage, Replays> stages_;
  std::map<ops::Stage, uint64_t> draw_counts_;
  std::optional<uint64_t> entropy_;
  ops::WeightIntervals weight_intervals_;
  ShrinkPolicy shrink_policy_;
  uint64_t used_bytes_ = 0;
  bool has_warned_ = false;
};

}  // namespace weft::runtime
