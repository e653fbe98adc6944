#include "assessor/sampler.h"

#include <algorithm>

#include "assessor/stopwatch.h"
#include "base/math.h"

namespace weft::assessor {
namespace {

using runtime::Dispatch;

uint64_t workgroups_of(const Dispatch& dispatch) { return uint64_t{dispatch.workgroups[0]} * dispatch.workgroups[1]; }

// Equal for dispatches that do the same work on different tensors.
uint64_t work_of(const runtime::Replay& replay, size_t index) {
  constexpr size_t kRangeWords = 2;
  const plan::Launch& launch = replay.launches().launches[index];
  const Dispatch& dispatch = replay.dispatches()[index];
  const auto uniforms =
      std::span(replay.launches().uniforms).subspan(launch.uniform_offset / 4, launch.uniform_size / 4);
  return mix_all(mix(dispatch.pipeline, workgroups_of(dispatch)), uniforms.subspan(kRangeWords));
}

}  // namespace

Dispatch Sampler::Sample::part(double share) const {
  constexpr uint64_t kFewest = 4;
  const uint64_t count = std::max(static_cast<uint64_t>(share * static_cast<double>(workgroups())), kFewest);
  const auto [width, lines] = whole.workgroups;
  Dispatch dispatch = whole;
  dispatch.workgroups = {static_cast<uint32_t>(std::min<uint64_t>(count, width)),
                         static_cast<uint32_t>(std::clamp<uint64_t>(count / width, 1, lines))};
  return dispatch;
}

double Sampler::Sample::predict(const Dispatch& dispatch) const {
  if (timed_workgroups == 0) return 0;
  return milliseconds * static_cast<double>(workgroups_of(dispatch)) / static_cast<double>(timed_workgroups);
}

Task<> Sampler::time_round(const std::vector<Sample*>& samples, double share) {
  // Short submissions trip no GPU watchdog, and let the caller abort.
  constexpr double kLongestSubmissionMs = 200;
  for (size_t next = 0; next < samples.size();) {
    std::vector<Sample*> batch;
    std::vector<Dispatch> dispatches;
    for (double expected = 0; next < samples.size() && expected < kLongestSubmissionMs; ++next) {
      const Dispatch dispatch = samples[next]->part(share);
      if (workgroups_of(dispatch) == samples[next]->timed_workgroups) continue;
      expected += samples[next]->predict(dispatch);
      batch.push_back(samples[next]);
      dispatches.push_back(dispatch);
    }
    if (batch.empty()) break;
    const std::vector<double> times = co_await device_.time(dispatches);
    // Without timestamps each time includes a round trip, which is nearly all of the shortest.
    if (!round_trip_ms_) round_trip_ms_ = device_.info().timestamps || times.size() < 4 ? 0 : std::ranges::min(times);
    for (size_t i = 0; i < batch.size(); ++i) {
      batch[i]->timed_workgroups = workgroups_of(dispatches[i]);
      batch[i]->milliseconds = std::max(times[i] - *round_trip_ms_, times[i] / 8);
    }
  }
}

Task<> Sampler::refine(std::vector<Sample*> samples, double allowed_ms) {
  const Stopwatch stopwatch;
  const auto cost = [&](double share) {
    double milliseconds = 0;
    for (const Sample* sample : samples) {
      const Dispatch dispatch = sample->part(share);
      if (workgroups_of(dispatch) != sample->timed_workgroups) milliseconds += sample->predict(dispatch);
    }
    return milliseconds;
  };
  for (double share = 0x1p-12, growth = 8; growth > 1;) {
    co_await time_round(samples, share);
    if (share == 1) break;
    while (growth > 1 && cost(std::min(share * growth, 1.0)) > allowed_ms - stopwatch.milliseconds()) growth /= 2;
    share = std::min(share * growth, 1.0);
  }
  spent_ms_ += stopwatch.milliseconds();
}

Task<> Sampler::sample_stage(const runtime::Replay& replay) {
  std::vector<Sample*> all, fresh;
  std::vector<Dispatch> first_uses;
  for (size_t i = 0; i < replay.dispatches().size(); ++i) {
    const Dispatch& dispatch = replay.dispatches()[i];
    if (workgroups_of(dispatch) == 0) continue;
    const auto [sample, is_new] = samples_.try_emplace(work_of(replay, i), Sample{dispatch});
    all.push_back(&sample->second);
    if (!is_new) continue;
    fresh.push_back(&sample->second);
    first_uses.push_back({dispatch.pipeline, dispatch.bind_group, {1, 1}});
  }
  if (!fresh.empty()) {
    device_.submit(first_uses, {});
    co_await device_.finish();
    const bool is_last = !replay.variant().stage.interruption;
    co_await refine(fresh, (allowed_ms_ - spent_ms_) * (is_last ? 1 : 0.5));
  }
  for (const Sample* sample : all) estimate_ms_ += sample->predict(sample->whole);
}

}  // namespace weft::assessor
