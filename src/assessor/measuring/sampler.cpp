#include "assessor/measuring/sampler.h"

#include <algorithm>

#include "assessor/measuring/stopwatch.h"
#include "base/math.h"

namespace weft::assessor {
namespace {

using runtime::Dispatch;

// Equal for dispatches that do the same work on different tensors.
uint64_t work_of(const runtime::Replay& replay, size_t index) {
  const plan::Launch& launch = replay.launches().launches[index];
  const Dispatch& dispatch = replay.dispatches()[index];
  const auto uniforms =
      std::span(replay.launches().uniforms).subspan(launch.uniform_offset / 4, launch.uniform_size / 4);
  return mix_all(mix(dispatch.pipeline, workgroups_of(dispatch)), uniforms.subspan(kir::kReservedUniforms));
}

// One interruption would pass for the work of a short sample, so that is timed twice, and the lesser time counts.
size_t timings_for(const KernelSample& sample) {
  constexpr double kShortMs = 4;
  return sample.next_sample_ms() < kShortMs ? 2 : 1;
}

double cost_ms(const KernelSample& sample) {
  return static_cast<double>(timings_for(sample)) * sample.next_sample_ms();
}

}  // namespace

double Sampler::estimate_ms() const {
  double milliseconds = 0;
  for (const auto& [work, sample] : samples_) milliseconds += sample.total_ms(round_trip_ms_.value_or(0));
  return milliseconds;
}

// Times the next sample of each.
Task<> Sampler::grow(const Samples& samples) {
  // Short submissions trip no GPU watchdog, and let the caller abort.
  constexpr double kLongestSubmissionMs = 200;
  for (auto next = samples.begin(); next != samples.end();) {
    const auto first = next;
    std::vector<Dispatch> dispatches;
    for (double expected_ms = 0; next != samples.end() && expected_ms < kLongestSubmissionMs; ++next) {
      dispatches.insert(dispatches.end(), timings_for(**next), (*next)->next_sample());
      expected_ms += cost_ms(**next);
    }
    const std::vector<double> times = co_await device_.time(dispatches);
    // Without timestamps each time includes a round trip, which is nearly all of the shortest among several.
    if (!round_trip_ms_) round_trip_ms_ = device_.info().timestamps || next - first < 4 ? 0 : std::ranges::min(times);
    std::span<const double> rest = times;
    for (KernelSample* sample : std::span(first, next)) {
      const size_t count = timings_for(*sample);
      sample->record_next_sample(std::ranges::min(rest.first(count)));
      rest = rest.subspan(count);
    }
  }
}

// This much is done whatever the budget. It takes a few times as long as one workgroup of each kernel.
Task<> Sampler::fill_device(Samples samples) {
  while (!samples.empty()) {
    co_await grow(samples);
    std::erase_if(samples, [](const KernelSample* sample) { return sample->is_whole() || sample->fills_device(); });
  }
}

// The time goes first to the kernels of which most is guessed, and is kept for whole runs once two of those fit.
Task<> Sampler::refine(Samples samples, double allowed_ms) {
  const Stopwatch stopwatch;
  while (true) {
    const double left_ms = allowed_ms - stopwatch.milliseconds();
    if (2 * estimate_ms() < left_ms) co_return;
    std::erase_if(samples,
                  [&](const KernelSample* sample) { return sample->is_whole() || cost_ms(*sample) > left_ms; });
    if (samples.empty()) co_return;
    std::ranges::sort(samples, std::greater(), &KernelSample::extrapolated_ms);
    Samples chosen;
    double chosen_ms = 0;
    while (chosen.size() < samples.size() && chosen_ms <= left_ms / 4)
      chosen_ms += cost_ms(*chosen.emplace_back(samples[chosen.size()]));
    co_await grow(chosen);
  }
}

Task<> Sampler::sample_stage(const runtime::Replay& replay) {
  Samples fresh;
  std::vector<Dispatch> first_uses;
  for (size_t i = 0; i < replay.dispatches().size(); ++i) {
    const Dispatch& dispatch = replay.dispatches()[i];
    if (workgroups_of(dispatch) == 0) continue;
    const auto [sample, is_new] = samples_.try_emplace(work_of(replay, i), dispatch);
    sample->second.add_use();
    if (!is_new) continue;
    fresh.push_back(&sample->second);
    first_uses.push_back({dispatch.pipeline, dispatch.bind_group, {1, 1}});
  }
  if (fresh.empty()) co_return;
  device_.submit(first_uses, {});
  co_await device_.finish();

  const Stopwatch stopwatch;
  const double earlier_ms = estimate_ms();
  co_await fill_device(fresh);
  const double left_ms = allowed_ms_ - spent_ms_ - stopwatch.milliseconds();
  co_await refine(fresh, replay.variant().stage.interruption ? left_ms / 4 : left_ms);
  spent_ms_ += stopwatch.milliseconds();
  device_.pace().note_time(replay.launches().work, (estimate_ms() - earlier_ms) / 1000);
}

}  // namespace weft::assessor
