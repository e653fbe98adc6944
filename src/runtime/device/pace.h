#pragma once

#include <chrono>
#include <cstdint>

#include "plan/work.h"

namespace weft::runtime {

// How much work one submission to a device may hold. A watchdog resets a GPU that spends two seconds on one, while
// small ones leave a fast GPU idle, and WebGPU does not say which kind this is. So limits follow the times of runs.
class Pace {
 public:
  enum class Start : uint8_t {
    cautious,
    bold,   // For a device that is timed in some other way before it runs anything whole.
    fixed,  // Bold for good. A software device has no watchdog, and its times include compiling.
  };

  // `losses` is the number of devices that were lost before this one. Each halves the limits.
  Pace(Start start, int losses);

  double submission_limit() const;
  // Takes how long some work took, at most.
  void note_time(const plan::Work& work, double seconds);

  // Some work on its way through the GPU.
  struct Lap {
    plan::Work work;
    std::chrono::steady_clock::time_point start;
    uint64_t number;
    bool is_behind_others;
  };

  // To be called before work is submitted, and after a wait for it, if there is one.
  Lap begin(const plan::Work& work);
  void end(const Lap& lap);
  // Whether to wait for work only to time it.
  bool wants_time_of(const plan::Work& work) const;

 private:
  void grow(const plan::Work& work, double seconds);
  void shrink(const plan::Work& work, double seconds);

  bool is_fixed_;
  int losses_;
  int halvings_;  // Of the largest limit. So few sizes keep noise from changing plans.
  int timed_runs_ = 0;
  uint64_t begun_laps_ = 0, ended_laps_ = 0;
};

}  // namespace weft::runtime
