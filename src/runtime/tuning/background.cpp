#include "runtime/tuning/background.h"

#include <algorithm>

namespace weft::runtime {
namespace {

// Half of a frame at 60 Hz.
constexpr Pauses::Duration kSlice = std::chrono::milliseconds(8);

}  // namespace

void Background::expect(const ops::Stage& stage, const StageValues& guess) {
  if (variants_.adapts()) variants_.wishes.push_back({stage, example_of(arguments_of(guess), nullptr), {}, true});
}

// A software device's time is the program's own, however idle that seems.
bool Background::may_speculate(Mode mode) const {
  return mode == Mode::patient || (mode == Mode::idle && !resources_.device().info().software);
}

std::list<Wish>::iterator Background::next_wish(Mode mode) const {
  return std::ranges::find_if(variants_.wishes, [&](const Wish& wish) {
    return wish.is_general ? may_speculate(mode) : wish.is_urgent || mode != Mode::busy;
  });
}

bool Background::has_work(Mode mode) const {
  return (planning_ && (mode != Mode::busy || planning_->wish.is_urgent)) ||
         next_wish(mode) != variants_.wishes.end() || (may_speculate(mode) && (tuner_ || variants_.untuned().second));
}

Task<> Background::advance(Mode mode) {
  return planning_ || next_wish(mode) != variants_.wishes.end() ? advance_planning(mode, kSlice) : advance_tuning(mode);
}

void Background::begin_run() {
  variants_.is_on_stopgap = false;
  run_start_ = wait_start_ = std::chrono::steady_clock::now();
}

Task<> Background::advance_in_run() {
  if (!variants_.is_on_stopgap) co_return;
  wait_start_ = std::chrono::steady_clock::now();
  if (!has_work(Mode::busy)) co_return;
  // A browser sends the commands off only then.
  co_await resources_.device().give_way();
  co_await advance_planning(Mode::busy, slice_in_run_);
}

// The next slice fits well into a wait like this one, or else costs an eighth of the run.
void Background::end_run() {
  if (!variants_.is_on_stopgap) return;
  const auto now = std::chrono::steady_clock::now();
  slice_in_run_ = std::min(kSlice, std::max((now - wait_start_) / 2, (now - run_start_) / 8));
}

Task<> Background::advance_planning(Mode mode, Pauses::Duration slice) {
  if (!planning_) {
    const auto wish = next_wish(mode);
    planning_.emplace(Planning{std::move(*wish), Compilation(resources_)});
    variants_.wishes.erase(wish);
  }
  Planning& planning = *planning_;
  try {
    if (!planning.task && variants_.is_granted(planning.wish)) co_return planning_.reset();
    if (!planning.task) planning.task = variants_.plan(planning.wish, planning.pauses);
    if (!planning.variant) {
      if (planning.pauses.advance(*planning.task, slice)) planning.variant = planning.task->await_resume();
      co_return;
    }
    const bool is_compiled =
        co_await planning.compilation.advance(planning.variant->program.kernels, mode == Mode::patient);
    if (!is_compiled) co_return;
    // A run may have needed such a plan, and made it meanwhile.
    if (!variants_.is_granted(planning.wish)) variants_.adopt(planning.wish, std::move(*planning.variant));
  } catch (const Error&) {
    // No call depends on this plan, and one that does will meet the error itself.
    if (const auto stopgap = planning.wish.stopgap.lock()) stopgap->standing.is_irreplaceable = true;
  }
  planning_.reset();
}

Task<> Background::advance_tuning(Mode mode) {
  if (!tuner_) {
    const auto [stage, replay] = variants_.untuned();
    replay->standing.wants_tuning = false;
    tuned_ = {*stage, replay->standing.example, replay};
    tuner_.emplace(replay, resources_, weights_, mode == Mode::patient);
    co_return;
  }
  try {
    const bool is_done = co_await tuner_->advance();
    if (!is_done) co_return;
  } catch (const Error&) {
    tuner_.reset();
    throw;
  }
  if (tuner_->has_found_better()) {
    tuned_.stopgap.lock()->standing.is_provisional = true;
    variants_.wishes.push_front(tuned_);
  }
  tuner_.reset();
}

void Background::clear() {
  planning_.reset();
  tuner_.reset();
}

}  // namespace weft::runtime
