#include "assessor/planning.h"

#include <algorithm>
#include <new>

#include "assessor/blockers.h"
#include "passes/layout/caches.h"
#include "plan/memory.h"
#include "runtime/feeds.h"
#include "runtime/generation/text_model.h"
#include "runtime/memory/buffer_pool.h"

namespace weft::assessor {
namespace {

// Memory peaks at the steps that outgrow the cache, which hold some of the old one beside the new, or leave it idle. A
// long context takes only those steps. A very long one takes only the last, beside all that could be idle by then.
Task<> fill_context(Rehearsal& rehearsal, int64_t context, std::shared_ptr<runtime::Device> device) {
  constexpr int64_t kMostHops = 32;
  const int64_t hops = (context - 1 - rehearsal.length()) / passes::kCacheStep;
  if (hops <= 0) {
    while (rehearsal.length() < context) co_await rehearsal.next_token();
    co_return;
  }
  co_await rehearsal.next_token();
  std::optional<runtime::Buffer> idle;
  if (hops > kMostHops) idle.emplace(device, runtime::BufferPool::kMaxIdleBytes, runtime::BufferUsage::storage);
  const int64_t last_move = (context - 1) / passes::kCacheStep * passes::kCacheStep;
  for (int64_t hop = idle ? 0 : hops; hop >= -1; --hop) {
    const int64_t length = hop < 0 ? context - 1 : last_move - hop * passes::kCacheStep;
    if (length < rehearsal.length()) continue;
    rehearsal.skip_to(length);
    co_await rehearsal.next_token();
  }
}

// `run` holds a state that does not grow twice, and `generate` once more for each further step that it submits ahead.
runtime::Buffers states_ahead(const onnx::Graph& graph, const Scenario& scenario,
                              const std::shared_ptr<runtime::Device>& device) {
  runtime::Buffers held;
  for (const onnx::ValueInfo& input : graph.inputs) {
    const uint64_t bytes = scenario.caches().contains(input.name) ? scenario.state_bytes(input, 0) : 0;
    for (int64_t step = 1; bytes != 0 && step < runtime::TextModel::kMostPending; ++step)
      held.push_back(
          std::make_shared<runtime::Buffer>(device, plan::with_room_to_grow(bytes), runtime::BufferUsage::storage));
  }
  return held;
}

// Fails as a real run would.
Task<> rehearse(const Subject& subject, const Scenario& scenario, runtime::SessionOptions options, Outcome& outcome) {
  const uint64_t budget = options.memory_budget;
  // After a blocked node the outputs are stand-ins, which cannot be fed back.
  bool is_blocked = false;
  if (options.on_node_error) {
    options.on_node_error = [&is_blocked, hear = options.on_node_error](const onnx::Node& node, const Error& error) {
      is_blocked = true;
      hear(node, error);
    };
  }
  const std::shared_ptr<StandInDevice> device = subject.stand_in();
  Rehearsal rehearsal(subject, scenario, device);
  try {
    co_await rehearsal.load(std::move(options));
    co_await rehearsal.start();
    if (scenario.generates() && !is_blocked) {
      const runtime::Buffers held = states_ahead(subject.model->model().graph, scenario, device);
      co_await fill_context(rehearsal, scenario.context(), device);
    }
  } catch (const Error&) {
    outcome.hints = rehearsal.hints().used();
    throw;
  }

  outcome.plan = Plan{rehearsal.stats(), device->peak_bytes(), device->buffers_at_peak()};
  outcome.hints = rehearsal.hints().used();
  // A session does not count the cache, which its caller holds.
  if (scenario.generates() && budget != 0 && device->peak_bytes() > budget) {
    unsupported("with a context of {} it needs {} of GPU memory, and the budget is {}; use a shorter context",
                scenario.context(), format_bytes(device->peak_bytes()), format_bytes(budget));
  }
}

runtime::StageValues arguments_for(const Subject& subject, const Scenario& scenario) {
  constexpr int64_t kSomePast = 2;
  const std::vector<onnx::ValueInfo>& inputs = subject.model->model().graph.inputs;
  const int64_t past = scenario.generates() ? kSomePast : scenario.first_past();
  runtime::Feeds feeds;
  for (const onnx::ValueInfo& input : inputs) feeds[input.name] = scenario.feed(input, scenario.tokens(), past, true);
  return runtime::InputTable(inputs).accept(std::move(feeds), *subject.stand_in());
}

struct Failure {
  std::string message;
  passes::Refusal::Causes limits{};
};

// Gives why the model will not run, or nothing if it will.
Task<std::optional<Failure>> attempt(const Subject& subject, const Scenario& scenario, runtime::SessionOptions options,
                                     Outcome& outcome) {
  try {
    co_await rehearse(subject, scenario, std::move(options), outcome);
  } catch (const passes::Refusal& refusal) {
    co_return Failure{refusal.what(), refusal.causes()};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::bad_model) throw;
    co_return Failure{error.what()};
  } catch (const std::bad_alloc&) {
    co_return Failure{"its inputs or outputs exceed the host's memory; use smaller inputs"};
  }
  co_return std::nullopt;
}

}  // namespace

Task<Outcome> plan(const Subject& subject, Scenario scenario) {
  Outcome outcome;
  runtime::SessionOptions options{.memory_budget = subject.options.memory_budget};
  options.on_warning = [&](const std::string& warning) { outcome.warnings.push_back(warning); };
  const std::optional<Failure> failure = co_await attempt(subject, scenario, options, outcome);
  if (!failure) co_return outcome;

  // Again without the budget, and past every node that fails, to learn all that is wrong.
  BlockedNodes blocked(subject.model->model());
  options = {.warm_up = false};
  options.on_node_error = std::bind_front(&BlockedNodes::add, &blocked);
  const std::optional<Failure> other_failure = co_await attempt(subject, scenario, options, outcome);
  if (other_failure) blocked.exceed_limits(other_failure->limits);
  outcome.blockers = blocked.list();
  outcome.may_blame_shapes = blocked.may_blame_shapes();
  if (outcome.may_blame_shapes) outcome.doubtful_hint = blocked.hint_behind_first(outcome.hints);
  if (!outcome.blockers.empty()) {
    outcome.plan.reset();
  } else if (const uint64_t budget = subject.options.memory_budget;
             budget != 0 && outcome.plan && outcome.plan->stats.weight_bytes > budget) {
    // The session's own refusal counts only the weights of the stages that it has reached.
    outcome.blockers.push_back(
        {.message = format("its weights alone take {}, and the memory budget is {}; choose a smaller variant",
                           format_bytes(outcome.plan->stats.weight_bytes), format_bytes(budget))});
  } else {
    outcome.blockers.push_back({.message = other_failure.value_or(*failure).message});
  }
  co_return outcome;
}

std::vector<std::string> made_up_parameters(const Subject& subject, const Scenario& scenario) {
  const onnx::Model& model = subject.model->model();
  const runtime::StageValues values = arguments_for(subject, scenario);
  const ops::LoweredStage stage = ops::lower(model, ops::entry_stage(model.graph), runtime::arguments_of(values),
                                             {.on_node_error = [](const onnx::Node&, const Error&) {}})
                                      .wait();
  std::set<uint32_t> read = stage.signature.probed_slots();
  for (const ops::Signature::Source& source : stage.signature.sources) {
    if (source.is_element) read.insert(source.slot);
  }
  std::vector<std::string> names;
  for (uint32_t i = 0, slot = 0; i < values.size(); slot += static_cast<uint32_t>(values[i++].items.size())) {
    const onnx::ValueInfo& input = model.graph.inputs[i];
    // Masks and token ids are read too, but what is made up for those is what real callers give.
    const bool is_like_real =
        input.shape && input.shape->size() > 1 && input.dtype && (!is_float(*input.dtype) || is_mask(input));
    const bool is_parameter = input.optional || (input.shape && !is_like_real && read.contains(slot));
    if (is_parameter && !subject.options.inputs.contains(input.name)) names.push_back(input.name);
  }
  return names;
}

runtime::SolvedSizes solve_guesses(const Subject& subject, const Scenario& scenario) {
  return runtime::solve_sizes(subject.model->model(), scenario.guesses(), [&](const runtime::Sizes& sizes) {
    return arguments_for(subject, scenario.with_sizes(sizes));
  });
}

Task<Trial> try_within_budget(const Subject& subject, Scenario scenario) {
  Outcome outcome;
  const runtime::SessionOptions options{.memory_budget = subject.options.memory_budget};
  const std::optional<Failure> failure = co_await attempt(subject, scenario, options, outcome);
  co_return Trial{!failure, outcome.plan ? outcome.plan->total_bytes : 0};
}

}  // namespace weft::assessor
