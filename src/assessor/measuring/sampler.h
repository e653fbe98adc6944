#pragma once

#include "assessor/measuring/kernel_sample.h"
#include "runtime/replay.h"

namespace weft::assessor {

// Estimates how long a run's kernels take without running them all. It times each distinct kernel, on a sample of its
// workgroups that grows until it fills the device. If whole runs will not fit the time, it goes on to larger samples.
class Sampler {
 public:
  Sampler(runtime::Device& device, double allowed_ms) : device_(device), allowed_ms_(allowed_ms) {}

  Task<> sample_stage(const runtime::Replay& replay);

  double estimate_ms() const;
  // The time that sampling took, apart from each pipeline's first use, at which some drivers compile.
  double spent_ms() const { return spent_ms_; }

 private:
  using Samples = std::vector<KernelSample*>;

  Task<> fill_device(Samples samples);
  Task<> refine(Samples samples, double allowed_ms);
  Task<> grow(const Samples& samples);

  runtime::Device& device_;
  double allowed_ms_, spent_ms_ = 0;
  std::optional<double> round_trip_ms_;
  std::unordered_map<uint64_t, KernelSample> samples_;
};

}  // namespace weft::assessor
