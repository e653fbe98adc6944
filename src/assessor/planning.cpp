#include "assessor/planning.h"

#include <algorithm>
#include <new>

#include "assessor/blockers.h"
#include "passes/caches.h"

namespace weft::assessor {
namespace {

// A long context is reached in hops. Each holds the old cache beside the new, as the step that outgrows a cache does,
// and together they leave as many idle buffers behind.
Task<> fill_context(Rehearsal& rehearsal, int64_t context) {
  constexpr int64_t kMostSteps = 256, kHops = 8;
  for (int64_t hop = context - rehearsal.length() > kMostSteps ? kHops : -1; hop >= 0; --hop) {
    const int64_t past = context - 1 - hop * passes::kCacheStep;
    if (past < rehearsal.length()) continue;
    rehearsal.skip_to(past);
    co_await rehearsal.next_token();
  }
  while (rehearsal.length() < context) co_await rehearsal.next_token();
}

// Fails as a real run would.
Task<> rehearse(const Subject& subject, const Scenario& scenario, runtime::SessionOptions options, Outcome& outcome) {
  const uint64_t budget = options.memory_budget;
  const std::shared_ptr<StandInDevice> device = subject.stand_in();
  Rehearsal rehearsal(subject, scenario, device);
  co_await rehearsal.load(std::move(options));
  co_await rehearsal.start();
  if (scenario.generates()) co_await fill_context(rehearsal, scenario.context());

  // A session does not count the cache, which its caller holds.
  if (scenario.generates() && budget != 0 && device->peak_bytes() > budget) {
    unsupported("with a context of {} it needs {} of GPU memory, and the budget is {}; use a shorter context",
                scenario.context(), format_bytes(device->peak_bytes()), format_bytes(budget));
  }
  outcome.plan = Plan{rehearsal.stats(), device->peak_bytes(), device->buffers_at_peak()};
  outcome.hints = rehearsal.hints().used();
}

// Gives why the model will not run, or nothing if it will.
Task<std::optional<std::string>> attempt(const Subject& subject, const Scenario& scenario,
                                         runtime::SessionOptions options, Outcome& outcome) {
  try {
    co_await rehearse(subject, scenario, std::move(options), outcome);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::bad_model) throw;
    co_return error.what();
  } catch (const std::bad_alloc&) {
    co_return "its inputs or outputs exceed the host's memory; use smaller inputs";
  }
  co_return std::nullopt;
}

Task<bool> fits(const Subject& subject, Scenario scenario) {
  Outcome ignored;
  const runtime::SessionOptions options{.memory_budget = subject.options.memory_budget};
  const std::optional<std::string> failure = co_await attempt(subject, scenario, options, ignored);
  co_return !failure;
}

}  // namespace

Task<Outcome> plan(const Subject& subject, Scenario scenario) {
  Outcome outcome;
  runtime::SessionOptions options{.memory_budget = subject.options.memory_budget};
  options.on_warning = [&](const std::string& warning) { outcome.warnings.push_back(warning); };
  std::optional<std::string> failure = co_await attempt(subject, scenario, options, outcome);
  if (!failure) co_return outcome;

  // Again without the budget, and past every node that fails, to learn all that is wrong.
  BlockedNodes blocked(subject.model->model());
  options = {.warm_up = false};
  options.on_node_error = std::bind_front(&BlockedNodes::add, &blocked);
  const std::optional<std::string> other_failure = co_await attempt(subject, scenario, options, outcome);
  outcome.blockers = blocked.list();
  outcome.may_blame_shapes = blocked.is_first_invalid();
  if (!outcome.blockers.empty()) {
    outcome.plan.reset();
  } else {
    outcome.blockers.push_back({.message = other_failure.value_or(*failure)});
  }
  co_return outcome;
}

Task<std::optional<Largest>> find_largest(const Subject& subject, Scenario scenario) {
  constexpr int64_t kLongestContext = 1 << 20, kLargestBatch = 1 << 16;
  // Each trial compiles the model, so a large answer is only found to within this fraction.
  constexpr int64_t kPrecision = 64;
  const bool is_decoder = scenario.generates();
  if (!is_decoder && !scenario.with_batch(1)) co_return std::nullopt;

  const int64_t most = is_decoder ? kLongestContext : kLargestBatch;
  int64_t good = 0, bad = most + 1;
  for (int64_t size = is_decoder ? scenario.tokens() : 1; bad - good > std::max<int64_t>(good / kPrecision, 1);) {
    const Scenario trial = is_decoder ? scenario.with_context(size) : *scenario.with_batch(size);
    const bool does_fit = co_await fits(subject, trial);
    if (!does_fit && good == 0) break;
    (does_fit ? good : bad) = size;
    size = bad > most ? std::min(8 * good, most) : (good + bad) / 2;
  }
  co_return Largest{is_decoder ? "context" : "batch", good, good > 0 && bad > most};
}

}  // namespace weft::assessor
