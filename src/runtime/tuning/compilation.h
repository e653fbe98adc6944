#pragma once

#include "runtime/memory/resources.h"

namespace weft::runtime {

// The pipelines of some kernels, compiled a few at a time so that a run's own never wait behind many.
class Compilation {
 public:
  explicit Compilation(Resources& resources) : resources_(resources) {}

  // Starts more, and says whether all are ready. It waits only if it `is_patient`, and fails if one did not compile.
  Task<bool> advance(const std::vector<kernels::Kernel>& kernels, bool is_patient) {
    constexpr size_t kMostAtOnce = 4;
    Device& device = resources_.device();
    for (; ready_ < kernels.size(); ++ready_) {
      while (pipelines_.size() < kernels.size() && (pipelines_.size() == ready_ || compiling_.size() < kMostAtOnce)) {
        const PipelineId added = pipelines_.emplace_back(resources_.pipeline_aside(kernels[pipelines_.size()]))->id();
        if (device.is_compiling(added)) compiling_.insert(added);
      }
      const PipelineId oldest = pipelines_[ready_]->id();
      if (!is_patient && device.is_compiling(oldest)) co_return false;
      if (settled_.insert(oldest).second) co_await device.settle_pipeline(oldest);
      compiling_.erase(oldest);
    }
    co_return true;
  }

 private:
  Resources& resources_;
  std::vector<std::shared_ptr<Pipeline>> pipelines_;  // By kernel.
  std::set<PipelineId> compiling_, settled_;
  size_t ready_ = 0;
};

}  // namespace weft::runtime
