#pragma once

#include "runtime/replay.h"

namespace weft::assessor {

// Estimates how long a run's kernels take without running them all. It times each distinct kernel, on a share of its
// workgroups that grows until it is whole or the time is up.
class Sampler {
 public:
  Sampler(runtime::Device& device, double allowed_ms) : device_(device), allowed_ms_(allowed_ms) {}

  Task<> sample_stage(const runtime::Replay& replay);

  double estimate_ms() const { return estimate_ms_; }
  // The time that sampling took, apart from each pipeline's first use, at which some drivers compile.
  double spent_ms() const { return spent_ms_; }

 private:
  struct Sample {
    runtime::Dispatch whole;
    uint64_t timed_workgroups = 0;
    double milliseconds = 0;

    uint64_t workgroups() const { return uint64_t{whole.workgroups[0]} * whole.workgroups[1]; }
    runtime::Dispatch part(double share) const;
    double predict(const runtime::Dispatch& dispatch) const;
  };

  Task<> refine(std::vector<Sample*> samples, double allowed_ms);
  Task<> time_round(const std::vector<Sample*>& samples, double share);

  runtime::Device& device_;
  double allowed_ms_, estimate_ms_ = 0, spent_ms_ = 0;
  std::optional<double> round_trip_ms_;
  std::unordered_map<uint64_t, Sample> samples_;
};

}  // namespace weft::assessor
