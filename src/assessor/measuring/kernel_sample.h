#pragma once

#include "runtime/device/device.h"

namespace weft::assessor {

uint64_t workgroups_of(const runtime::Dispatch& dispatch);

// What is known of a dispatch's time, from growing samples of its workgroups. Until a sample fills the device, more
// workgroups cost nothing more, so only the slope beyond that point says what the whole takes.
class KernelSample {
 public:
  explicit KernelSample(runtime::Dispatch whole) : whole_(whole) {}

  void add_use() { ++uses_; }
  runtime::Dispatch next_sample() const;
  void record_next_sample(double milliseconds);

  bool is_whole() const { return latest_.workgroups == workgroups_of(whole_); }
  bool fills_device() const;
  // At most.
  double next_sample_ms() const;
  // For all its uses, given what a timing adds to each.
  double total_ms(double overhead_ms) const;
  // The part of that which was never timed.
  double extrapolated_ms() const;

 private:
  struct Point {
    uint64_t workgroups = 0;
    double milliseconds = 0;
  };

  runtime::Dispatch whole_;
  double uses_ = 0;
  Point previous_, latest_;
};

}  // namespace weft::assessor
