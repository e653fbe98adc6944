#include "assessor/measuring/kernel_sample.h"

#include <algorithm>

namespace weft::assessor {
namespace {

constexpr uint64_t kFirstSample = 2, kGrowth = 4;
// Browsers round timestamps to 0.1 ms.
constexpr double kLeastTrustedMs = 0.4;

}  // namespace

uint64_t workgroups_of(const runtime::Dispatch& dispatch) {
  return uint64_t{dispatch.workgroups[0]} * dispatch.workgroups[1];
}

runtime::Dispatch KernelSample::next_sample() const {
  const uint64_t count = std::max(kGrowth * latest_.workgroups, kFirstSample);
  const auto [width, lines] = whole_.workgroups;
  runtime::Dispatch sample = whole_;
  sample.workgroups = {static_cast<uint32_t>(std::min<uint64_t>(count, width)),
                       static_cast<uint32_t>(std::clamp<uint64_t>(count / width, 1, lines))};
  return sample;
}

void KernelSample::record_next_sample(double milliseconds) {
  previous_ = std::exchange(latest_, {workgroups_of(next_sample()), milliseconds});
}

bool KernelSample::fills_device() const {
  return previous_.workgroups > 0 && latest_.milliseconds >= std::max(2 * previous_.milliseconds, kLeastTrustedMs);
}

double KernelSample::next_sample_ms() const {
  if (latest_.workgroups == 0) return 0;
  return latest_.milliseconds * static_cast<double>(workgroups_of(next_sample())) /
         static_cast<double>(latest_.workgroups);
}

// The average is too high by any fixed cost, and the slope too low if the smaller sample left the device room.
double KernelSample::extrapolated_ms() const {
  const double average = latest_.milliseconds / static_cast<double>(latest_.workgroups);
  const double slope =
      (latest_.milliseconds - previous_.milliseconds) / static_cast<double>(latest_.workgroups - previous_.workgroups);
  const double each_ms = (average + std::clamp(slope, average / 2, average)) / 2;
  return uses_ * each_ms * static_cast<double>(workgroups_of(whole_) - latest_.workgroups);
}

double KernelSample::total_ms(double overhead_ms) const {
  return uses_ * std::max(latest_.milliseconds - overhead_ms, latest_.milliseconds / 8) + extrapolated_ms();
}

}  // namespace weft::assessor
