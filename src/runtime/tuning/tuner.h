#pragma once

#include <list>

#include "runtime/replay.h"
#include "runtime/tuning/compilation.h"

namespace weft::runtime {

// Times the likeliest schedules of the products that take most of a plan's time, and notes the winners in
// Device::tuned_schedules. The kernels read the real weights, and otherwise use memory of their own.
class Tuner {
 public:
  // The plan's weights must be loaded. One that `is_patient` waits for shaders, and times kernels of any length.
  Tuner(std::shared_ptr<Replay> replay, Resources& resources, const Weights& weights, bool is_patient);

  // Prints or times one kernel, and says whether all is done.
  Task<bool> advance();
  // Whether the plan would now come out differently.
  bool has_found_better() const { return has_found_better_; }

 private:
  // Steps of one kind and size.
  struct Problem {
    uint64_t key;
    size_t step;
    double microseconds;  // Of all of them, by the estimates.
  };
  struct Trial {
    std::string schedule;
    kernels::Program program;  // With the one step's kernels.
    Compilation compilation;
    double milliseconds = INFINITY;
  };

  void begin_problem();
  void add_trial();
  Task<double> time(const Trial& trial);
  void end_problem();

  std::shared_ptr<Replay> replay_;
  Resources& resources_;
  const Weights& weights_;
  bool is_patient_, has_found_better_ = false;
  kernels::Program program_ = replay_->variant().program;
  std::vector<int64_t> symbols_ = replay_->variant().stage.symbols->hints();
  std::vector<Problem> problems_;  // The next is the last.

  // Of the problem in hand. The first trial is the plan's own schedule.
  kernels::Schedules untried_;
  std::vector<Trial> trials_;
  std::map<std::pair<kernels::TensorId, uint64_t>, Segments> scratch_;
  int repeats_ = 1;
  size_t timings_ = 0;
};

}  // namespace weft::runtime
