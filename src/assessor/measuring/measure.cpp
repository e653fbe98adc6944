#include "assessor/measuring/measure.h"

#include <algorithm>

#include "assessor/measuring/sampler.h"
#include "assessor/measuring/stopwatch.h"

namespace weft::assessor {
namespace {

// A GPU takes a while to reach its full clock, and a JIT compiler to settle. Beyond this, more runs add nothing.
constexpr double kEnoughMs = 1500;
constexpr size_t kEnoughRuns = 4;
constexpr double kShortMs = 20;
constexpr int64_t kMostTokensInARound = 32, kFewestTokensInARound = 4;

Task<> submit_nothing(const runtime::Replay& /*replay*/) { co_return; }

// The times of one kind of call: a run, a prompt or a further token.
class Series {
 public:
  using Call = Task<double> (Rehearsal::*)();

  Series(Rehearsal& rehearsal, Call call) : rehearsal_(rehearsal), call_(call) {}

  // Makes the call with its kernels only sampled, and then with none, for the host's part. Gives the budget used.
  Task<double> estimate(runtime::Device& device, double allowed_ms) {
    Sampler sampler(device, allowed_ms);
    rehearsal_.intercept([&](const runtime::Replay& replay) { return sampler.sample_stage(replay); });
    const double sampled_ms = co_await (rehearsal_.*call_)();
    rehearsal_.intercept(submit_nothing);
    const Stopwatch stopwatch;
    double host_ms = co_await (rehearsal_.*call_)();
    for (size_t runs = 1; runs < kEnoughRuns && host_ms < kShortMs; ++runs) {
      const double again_ms = co_await (rehearsal_.*call_)();
      host_ms = std::min(host_ms, again_ms);
    }
    rehearsal_.intercept(nullptr);
    preparing_ms_ = std::max(sampled_ms - sampler.spent_ms() - host_ms, 0.0);
    estimate_ms_ = host_ms + sampler.estimate_ms();
    co_return sampler.spent_ms() + stopwatch.milliseconds();
  }

  Task<> time_whole() { times_.push_back(co_await (rehearsal_.*call_)()); }

  size_t runs() const { return times_.size(); }
  double expected_ms() const { return times_.empty() ? estimate_ms_ : times_.back(); }
  Timing first(bool waits_for_plan) const {
    return {(waits_for_plan ? preparing_ms_ : 0) + (times_.empty() ? estimate_ms_ : times_[0]), times_.empty()};
  }

  // The median, once a third of the runs have warmed up.
  Timing steady() const {
    if (times_.empty()) return {estimate_ms_, true};
    std::vector<double> warm(times_.begin() + (std::ssize(times_) + 1) / 3, times_.end());
    std::ranges::sort(warm);
    return {(warm[(warm.size() - 1) / 2] + warm[warm.size() / 2]) / 2};
  }

 private:
  Rehearsal& rehearsal_;
  Call call_;
  double preparing_ms_ = 0, estimate_ms_ = 0;
  std::vector<double> times_;
};

class Clock {
 public:
  explicit Clock(double allowed_ms) : allowed_ms_(allowed_ms) {}

  double left_ms() const { return allowed_ms_ - stopwatch_.milliseconds(); }
  bool has_had_enough(const Series& series) const {
    return series.runs() >= kEnoughRuns && stopwatch_.milliseconds() >= kEnoughMs;
  }

 private:
  double allowed_ms_;
  Stopwatch stopwatch_;
};

Task<> repeat(Series& runs, Clock clock) {
  while (runs.expected_ms() < clock.left_ms() && !clock.has_had_enough(runs)) co_await runs.time_whole();
}

// Prompts and tokens alternate, as in an application, where a prompt finds other caches bound and nothing encoded
// ahead. If no further prompt fits the time, the tokens go on from the last.
Task<> converse(const Rehearsal& rehearsal, const Scenario& scenario, Series& prompts, Series& tokens, Clock clock) {
  const int64_t context = std::max(scenario.context(), scenario.tokens() + kFewestTokensInARound);
  while (!clock.has_had_enough(prompts)) {
    const bool fits_prompt = prompts.expected_ms() < clock.left_ms() / 2;
    if (fits_prompt) co_await prompts.time_whole();
    const int64_t end = std::min(context, rehearsal.length() + kMostTokensInARound);
    while (rehearsal.length() < end && tokens.expected_ms() < clock.left_ms()) co_await tokens.time_whole();
    if (!fits_prompt) break;
  }
}

Task<Timing> time_loading(Rehearsal& rehearsal, runtime::SessionOptions options, StandInDevice& device) {
  const Stopwatch loading;
  co_await rehearsal.load(std::move(options));
  co_await device.finish();
  const double loaded_ms = loading.milliseconds(), delay_ms = co_await device.upload_delay_ms();
  co_return Timing{loaded_ms + delay_ms, delay_ms > 0};
}

}  // namespace

Task<Measurement> measure(const Subject& subject, Scenario scenario, std::shared_ptr<runtime::PipelineKeeper> device,
                          double milliseconds) {
  // An application's session starts on general plans, and gets those for its own sizes in the background. The runs are
  // timed in a second session, which has only the latter.
  const runtime::SessionOptions options{.memory_budget = subject.options.memory_budget};
  const bool starts_general = options.memory_budget == 0 && !subject.info.software && scenario.has_free_sizes();
  std::optional<Timing> general_load;
  if (starts_general) {
    const std::shared_ptr<StandInDevice> stand_in = subject.stand_in(device);
    Rehearsal rehearsal(subject, scenario, stand_in);
    const runtime::SessionOptions adapting{.adapts = true};
    general_load = co_await time_loading(rehearsal, adapting, *stand_in);
  }
  const std::shared_ptr<StandInDevice> stand_in = subject.stand_in(std::move(device));
  Rehearsal rehearsal(subject, scenario, stand_in);
  const Timing own_load = co_await time_loading(rehearsal, options, *stand_in), load = general_load.value_or(own_load);

  Series starts(rehearsal, &Rehearsal::start), tokens(rehearsal, &Rehearsal::next_token);
  if (!scenario.generates()) {
    milliseconds -= co_await starts.estimate(*stand_in, milliseconds);
    co_await repeat(starts, Clock(milliseconds));
    co_return Measurement{load, starts.first(!starts_general), starts.steady()};
  }
  milliseconds -= co_await starts.estimate(*stand_in, milliseconds / 2);
  milliseconds -= co_await tokens.estimate(*stand_in, milliseconds);
  co_await converse(rehearsal, scenario, starts, tokens, Clock(milliseconds));
  co_return Measurement{load, starts.first(!starts_general), starts.steady(), tokens.steady()};
}

}  // namespace weft::assessor
