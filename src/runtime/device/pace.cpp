#include "runtime/device/pace.h"

#include <algorithm>
#include <cmath>

namespace weft::runtime {
namespace {

// Limits are sized for the first, and left alone until they take the second.
constexpr double kWantedSeconds = 0.25, kLongestSeconds = 1;
constexpr int kMostHalvings = 10;
// A first run may include uploads and the driver's compiling.
constexpr int kMostAddedWaits = 3;

double limit_after(int halvings) { return std::ldexp(plan::kLargestSubmission, -halvings); }

}  // namespace

Pace::Pace(Start start, int losses)
    : is_fixed_(start == Start::fixed),
      losses_(std::min(losses, kMostHalvings - plan::kFirstHalvings)),
      halvings_(losses_ + (start == Start::cautious ? plan::kFirstHalvings : 0)) {}

double Pace::submission_limit() const { return limit_after(halvings_); }

// Costs are rough, so they vouch for little more than was done. Arithmetic scales.
void Pace::grow(const plan::Work& work, double seconds) {
  const double repeats = std::ldexp(kWantedSeconds, -losses_) / std::max(seconds, 1e-6);
  const double fitting = std::max(work.flops * repeats, work.cost * std::min(repeats, 2.0));
  while (halvings_ > losses_ && limit_after(halvings_ - 1) <= fitting) --halvings_;
}

void Pace::shrink(const plan::Work& work, double seconds) {
  if (work.cost == 0 || seconds * std::min(submission_limit() / work.cost, 1.0) <= kLongestSeconds) return;
  // The host may have been what was slow, so one run has only so much say.
  const int most = std::min(halvings_ + plan::kFirstHalvings, kMostHalvings);
  while (halvings_ < most && submission_limit() > work.cost * kWantedSeconds / seconds) ++halvings_;
}

void Pace::note_time(const plan::Work& work, double seconds) {
  if (is_fixed_) return;
  grow(work, seconds);
  shrink(work, seconds);
}

Pace::Lap Pace::begin(const plan::Work& work) {
  const bool is_behind_others = ended_laps_ < begun_laps_;
  return {work, std::chrono::steady_clock::now(), ++begun_laps_, is_behind_others};
}

void Pace::end(const Lap& lap) {
  ended_laps_ = std::max(ended_laps_, lap.number);
  if (is_fixed_) return;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - lap.start).count();
  if (lap.work.cost > submission_limit()) timed_runs_ = std::min(timed_runs_ + 1, kMostAddedWaits);
  grow(lap.work, seconds);
  if (!lap.is_behind_others) shrink(lap.work, seconds);
}

bool Pace::wants_time_of(const plan::Work& work) const {
  return halvings_ > losses_ && work.cost > submission_limit() && timed_runs_ < kMostAddedWaits;
}

}  // namespace weft::runtime
