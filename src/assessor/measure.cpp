#include "assessor/measure.h"

#include <algorithm>

#include "assessor/sampler.h"
#include "assessor/stopwatch.h"

namespace weft::assessor {
namespace {

using Call = Task<> (Rehearsal::*)();

struct CallTimes {
  Timing first, steady;
  double spent_ms = 0;
};

Task<> submit_nothing(const runtime::Replay& /*replay*/) { co_return; }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Task<double> time_once(Rehearsal& rehearsal, Call call) {
  const Stopwatch stopwatch;
  co_await (rehearsal.*call)();
  co_return stopwatch.milliseconds();
}

// Samples the kernels, then repeats the whole call as far as the time allows.
Task<CallTimes> time_call(Rehearsal& rehearsal, Call call, runtime::Device& device, double allowed_ms,
                          size_t most_calls) {
  // A GPU takes a while to reach its full clock. Beyond this, more runs add nothing.
  constexpr double kEnoughMs = 1000;
  constexpr size_t kEnoughCalls = 4;
  Sampler sampler(device, allowed_ms / 2);
  rehearsal.intercept([&](const runtime::Replay& replay) { return sampler.sample_stage(replay); });
  const double preparing_ms = co_await time_once(rehearsal, call) - sampler.spent_ms();

  const Stopwatch stopwatch;
  const auto left_ms = [&] { return allowed_ms - sampler.spent_ms() - stopwatch.milliseconds(); };
  rehearsal.intercept(submit_nothing);
  const double host_ms = co_await time_once(rehearsal, call);
  rehearsal.intercept(nullptr);
  const double estimate_ms = host_ms + sampler.estimate_ms();

  std::vector<double> times;
  while (times.size() < most_calls && (times.empty() ? estimate_ms : times.back()) <= left_ms() &&
         (times.size() < kEnoughCalls || stopwatch.milliseconds() < kEnoughMs)) {
    times.push_back(co_await time_once(rehearsal, call));
  }
  const bool is_extrapolated = times.empty();
  if (is_extrapolated) times.push_back(estimate_ms);
  const double first_ms = std::max(preparing_ms - host_ms, 0.0) + times[0];
  if (times.size() > 1) times.erase(times.begin());
  co_return CallTimes{{first_ms, is_extrapolated}, {median(times), is_extrapolated}, allowed_ms - left_ms()};
}

}  // namespace

Task<Measurement> measure(const Subject& subject, Scenario scenario, std::shared_ptr<runtime::Device> device,
                          double milliseconds) {
  constexpr int64_t kUntimedTokens = 2;
  const std::shared_ptr<StandInDevice> stand_in = subject.stand_in(std::move(device));
  Rehearsal rehearsal(subject, scenario, stand_in);
  const runtime::SessionOptions options{.memory_budget = subject.options.memory_budget};
  const Stopwatch loading;
  co_await rehearsal.load(options);
  co_await stand_in->finish();
  Measurement result{.load = {loading.milliseconds()}};

  const double share = scenario.generates() ? 0.5 : 1;
  const CallTimes start = co_await time_call(rehearsal, &Rehearsal::start, *stand_in, milliseconds * share, SIZE_MAX);
  result.first_run = start.first;
  result.steady_run = start.steady;
  if (!scenario.generates()) co_return result;

  const auto room = static_cast<size_t>(std::max<int64_t>(scenario.context() - scenario.tokens() - kUntimedTokens, 4));
  const CallTimes token =
      co_await time_call(rehearsal, &Rehearsal::next_token, *stand_in, milliseconds - start.spent_ms, room);
  result.next_token = token.steady;
  co_return result;
}

}  // namespace weft::assessor
