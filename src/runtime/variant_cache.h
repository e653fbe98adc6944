#pragma once

#include <list>

#include "runtime/memory/arenas.h"
#include "runtime/memory/shrink_policy.h"
#include "runtime/replay.h"

namespace weft::runtime {

// A call for which a better plan is wanted.
struct Wish {
  ops::Stage stage;
  StageValues example;
  std::weak_ptr<Replay> stopgap{};  // The plan that runs it meanwhile.
  bool is_general = false;          // For a guess, whose plan is to serve as many calls as it can.
  bool is_urgent = false;           // Whether it has been wished for more than once.
};

// The calls that a plan made from a guess is for.
enum class Reach : uint8_t {
  own_class,    // Those of the guess's class of sizes, for good.
  provisional,  // Any for which it is valid, until they have their own.
  general,      // Likewise, and it is valid for sizes of 1 too.
};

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
  // Starts compiling for made-up arguments, and says whether it could. Unless their values are those of a real call, it
  // gives up if the stage depends on them.
  Task<bool> warm_up(const ops::Stage& stage, ops::Arguments arguments, bool are_realistic, Reach reach);
  // Whether plans for all sizes compile while the weights load, so that no call has to wait for one. On a software
  // device, that time is the program's own.
  bool starts_general() const { return adapts() && !resources_.device().info().software; }
  // Loads the weights of what was warmed up.
  Task<> load_weights(AbortFlag abort);
  // Drops everything that a device error may have left invalid.
  void clear();

  // A run tells of each stage, and then of its end, while it holds the lease. Memory that it has left far from full may
  // go.
  void note_use(const Replay& replay) { used_bytes_ = std::max(used_bytes_, replay.used_bytes()); }
  void end_run();

  // For the background (tuning/background.h).
  bool adapts() const { return options_.adapts && options_.memory_budget == 0; }
  std::list<Wish> wishes;
  bool is_on_stopgap = false;  // Some stage of the current run has wished for a better plan.
  bool is_granted(const Wish& wish) const;
  Task<Variant> plan(const Wish& wish, Pauses& pauses);
  void adopt(const Wish& wish, Variant variant);
  // One that has run and not been tuned, or null.
  std::pair<const ops::Stage*, std::shared_ptr<Replay>> untuned() const;

 private:
  // Runs a task that awaits only its pauses, and gives way to the host in them.
  template <class T>
  Task<T> in_slices(Task<T> task, Pauses& pauses);
  using Replays = std::list<std::shared_ptr<Replay>>;  // Most recently used first.
  struct Match {
    Replays::const_iterator replay;
    std::vector<int64_t> symbols;
    bool is_served;        // Some plan was made for the call's class of sizes, though this one may suit it better.
    bool is_near = false;  // This one is a stopgap that was made for much the same size.
  };

  // The variant that suits the call best, of those that are right for it.
  std::optional<Match> find(const Replays& replays, const ops::Arguments& arguments) const;
  void wish_for_better(const ops::Stage& stage, const ops::Arguments& arguments, const Match& match);
  Task<ops::LoweredStage> lower(const ops::Stage& stage, const ops::Arguments& arguments, bool is_general = false,
                                Pauses* pauses = nullptr);
  Task<Variant> compile(const ops::Stage& stage, ops::LoweredStage lowered, Pauses* pauses = nullptr);
  Replay& add(Replays& replays, Variant variant, const ops::Arguments& arguments);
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
  bool has_warned_ = false, has_run_ = false;
};

}  // namespace weft::runtime
