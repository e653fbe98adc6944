#pragma once

#include "runtime/tuning/tuner.h"
#include "runtime/variant_cache.h"

namespace weft::runtime {

// The work that makes later runs faster, in pieces short enough to go between runs: plans for the calls that ran on a
// stopgap, general plans for sizes that may come, and tuning. It needs no thread of its own.
class Background {
 public:
  enum class Mode : uint8_t {
    busy,     // During a run. Only for plans that calls keep asking for.
    idle,     // The program has no call in progress.
    patient,  // The program waits until all is done.
  };

  Background(VariantCache& variants, Resources& resources, const Weights& weights)
      : variants_(variants), resources_(resources), weights_(weights) {}

  // Adds a guess, for a plan that serves calls of any size.
  void expect(const ops::Stage& stage, const StageValues& guess);
  bool has_work(Mode mode) const;
  Task<> advance(Mode mode);
  // Only the runs that would gain by it do such work: once each, while the GPU is busy if that can be.
  void begin_run();
  Task<> advance_in_run();
  void end_run();
  void clear();

 private:
  struct Planning {
    Wish wish;
    Compilation compilation;
    Pauses pauses{};
    std::optional<Task<Variant>> task{};
    std::optional<Variant> variant{};
  };

  bool may_speculate(Mode mode) const;
  std::list<Wish>::iterator next_wish(Mode mode) const;
  Task<> advance_planning(Mode mode, Pauses::Duration slice);
  Task<> advance_tuning(Mode mode);

  VariantCache& variants_;
  Resources& resources_;
  const Weights& weights_;
  std::optional<Planning> planning_;
  std::optional<Tuner> tuner_;
  Wish tuned_;
  std::chrono::steady_clock::time_point run_start_, wait_start_;
  Pauses::Duration slice_in_run_{};
};

}  // namespace weft::runtime
