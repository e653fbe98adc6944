#include "runtime/tuning/tuner.h"

#include <algorithm>
#include <chrono>

#include "plan/memory.h"
#include "runtime/tuning/record.h"
#include "runtime/weights/folding.h"

namespace weft::runtime {
namespace {

// Problems that take less than this of the time of a plan's products and attention are not worth their shaders.
constexpr double kLeastShare = 0.02;
constexpr size_t kMostTrials = 6, kRounds = 3;
// Long enough to drown the host's delays.
constexpr double kTimingMilliseconds = 10;
constexpr int kMostRepeats = 1024;
// What a schedule must gain to replace the plan's own, and how far behind one may fall before it is dropped.
constexpr double kLeastGain = 1.05, kHopeless = 2;
constexpr uint64_t kMostScratchBytes = 256U << 20U;

std::string tier_of(const kernels::Schedule& schedule) { return schedule.tier->name; }

std::string tile_of(const kernels::Schedule& schedule) {
  const std::string text = describe(schedule);
  return text.substr(0, text.find(" SPLITS="));
}

// The best of each tier, since the estimates may be wrong about a whole one. Then of each tile, and then the others.
kernels::Schedules shortlist(const kernels::Schedule& own, const kernels::Schedules& candidates) {
  kernels::Schedules chosen = {own};
  for (const auto name_of : {tier_of, tile_of, kernels::describe}) {
    for (const kernels::Schedule& schedule : candidates) {
      if (chosen.size() < kMostTrials && std::ranges::count(chosen, name_of(schedule), name_of) == 0)
        chosen.push_back(schedule);
    }
  }
  std::ranges::reverse(chosen);
  return chosen;
}

bool is_weight(const kernels::Storage& tensor) { return tensor.node != nullptr && tensor.node->op == ir::Op::weight; }

}  // namespace

Tuner::Tuner(std::shared_ptr<Replay> replay, Resources& resources, const Weights& weights, bool is_patient)
    : replay_(std::move(replay)), resources_(resources), weights_(weights), is_patient_(is_patient) {
  double total = 0;
  for (size_t step = 0; step < program_.steps.size(); ++step) {
    const double estimate = program_.steps[step].schedule.microseconds;
    if (estimate == 0) continue;
    const uint64_t key = tuning_key(program_, step);
    const auto same = std::ranges::find(problems_, key, &Problem::key);
    (same != problems_.end() ? *same : problems_.emplace_back(Problem{key, step, 0})).microseconds += estimate;
    total += estimate;
  }
  std::erase_if(problems_, [&](const Problem& problem) { return problem.microseconds < kLeastShare * total; });
  std::ranges::sort(problems_, {}, &Problem::microseconds);
}

void Tuner::begin_problem() {
  const Problem& problem = problems_.back();
  const kernels::Schedule& own = program_.steps[problem.step].schedule;
  const kernels::Schedules candidates = alternatives(program_, problem.step, false);
  const ir::TunedSchedules& tuned = *resources_.device().tuned_schedules();
  const auto known = tuned.find(problem.key);
  const bool is_known = known != tuned.end() && std::ranges::count(candidates, known->second, kernels::describe) > 0;
  has_found_better_ |= is_known && known->second != describe(own);
  if (is_known || candidates.size() < 2) return problems_.pop_back();
  untried_ = shortlist(own, candidates);
  repeats_ = 1;
  timings_ = 0;
}

void Tuner::add_trial() {
  const size_t step = problems_.back().step;
  kernels::Program program = program_;
  reschedule(program, step, untried_.back());
  std::erase_if(program.kernels, [&](const kernels::Kernel& kernel) { return kernel.step != step; });
  program.steps.clear();

  const std::vector<uint64_t> sizes = plan::tensor_bytes(program, symbols_);
  uint64_t bytes = 0;
  for (const kernels::Kernel& kernel : program.kernels) {
    for (const kernels::Binding& binding : kernel.bindings)
      bytes += is_weight(program.tensors[binding.tensor]) ? 0 : sizes[binding.tensor];
  }
  // A call that comes meanwhile waits for the kernel being timed.
  const double limit = resources_.device().pace().submission_limit();
  const bool is_short = plan::plan_launches(program, symbols_, program.limits, limit).work.cost <= limit / 8;
  if (bytes <= kMostScratchBytes && (is_short || is_patient_)) {
    trials_.push_back({describe(untried_.back()), std::move(program), Compilation(resources_)});
  } else if (trials_.empty()) {
    untried_.resize(1);
    problems_.pop_back();
  }
  untried_.pop_back();
}

Task<double> Tuner::time(const Trial& trial) {
  const kernels::Program& program = trial.program;
  const std::vector<uint64_t> sizes = plan::tensor_bytes(program, symbols_);
  std::vector<std::vector<BufferRange>> segments(program.tensors.size());
  for (const kernels::Kernel& kernel : program.kernels) {
    for (const kernels::Binding& binding : kernel.bindings) {
      const kernels::TensorId id = binding.tensor;
      Segments& own = scratch_[{id, sizes[id]}];
      if (own.ranges.empty()) {
        own = is_weight(program.tensors[id]) ? weights_.segments(program.tensors[id].node->slot())
                                             : resources_.allocate_segments(sizes[id], Purpose::staging);
      }
      segments[id] = own.ranges;
    }
  }
  co_await resources_.settle();
  co_await resources_.device().finish();
  const auto start = std::chrono::steady_clock::now();
  submit_program(program, symbols_, segments, resources_, repeats_);
  co_await resources_.device().finish();
  co_return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void Tuner::end_problem() {
  const Trial& fastest = *std::ranges::min_element(trials_, {}, &Trial::milliseconds);
  const bool is_better = fastest.milliseconds * kLeastGain < trials_[0].milliseconds;
  has_found_better_ |= is_better;
  (*resources_.device().tuned_schedules())[problems_.back().key] = (is_better ? fastest : trials_[0]).schedule;
  save_tuning(resources_.device());
  problems_.pop_back();
  trials_.clear();
  scratch_.clear();
}

Task<bool> Tuner::advance() {
  if (problems_.empty()) co_return true;
  if (!untried_.empty() || trials_.empty()) {
    untried_.empty() ? begin_problem() : add_trial();
    co_return false;
  }
  bool are_compiled = true;
  for (Trial& trial : trials_) are_compiled &= co_await trial.compilation.advance(trial.program.kernels, is_patient_);
  if (!are_compiled) co_return false;

  // The trials take turns, so that a change of the GPU's clock meets them all. Drivers may compile in the first round.
  Trial& trial = trials_[timings_ % trials_.size()];
  const double best = std::ranges::min_element(trials_, {}, &Trial::milliseconds)->milliseconds;
  if (timings_ < 2 * trials_.size() || trial.milliseconds < kHopeless * best) {
    const double milliseconds = co_await time(trial);
    if (timings_ == trials_.size() && milliseconds < kTimingMilliseconds && repeats_ < kMostRepeats) {
      repeats_ *= 4;
      co_return false;
    }
    if (timings_ >= trials_.size()) trial.milliseconds = std::min(trial.milliseconds, milliseconds);
  }
  if (++timings_ == (kRounds + 1) * trials_.size()) end_problem();
  co_return false;
}

}  // namespace weft::runtime
