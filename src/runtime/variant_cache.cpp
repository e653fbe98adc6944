#include "runtime/variant_cache.h"

#include <algorithm>
#include <random>

#include "base/math.h"
#include "onnx/state.h"
#include "passes/refusal.h"
#include "runtime/memory/budget.h"

namespace weft::runtime {
namespace {

constexpr size_t kMaxVariantsPerStage = 16;

std::vector<compiler::GrowingResult> growing_results(const ops::Stage& stage, const ops::LoweredStage& lowered) {
  const onnx::Graph& graph = *stage.graph;
  const auto place_in = [](const auto& names, const std::string& name) {
    return static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  };
  std::vector<size_t> first_items = {0};
  for (const auto& result : lowered.results) first_items.push_back(first_items.back() + result.items.size());

  std::vector<compiler::GrowingResult> found;
  for (const auto [input, output, grows, window] : onnx::find_states(graph)) {
    const std::vector<std::string>* passed_on = lowered.interruption ? &lowered.interruption->next.names : nullptr;
    const size_t result = passed_on != nullptr ? place_in(*passed_on, graph.outputs[output].name) : output;
    const size_t argument = place_in(stage.names, graph.inputs[input].name);
    if (window > 0 || argument == stage.names.size() || (passed_on != nullptr && result == passed_on->size())) continue;
    const auto& past = lowered.signature.arguments[argument];
    if (past.kind == ir::BundleKind::tensor && lowered.results[result].kind == ir::BundleKind::tensor)
      found.push_back({first_items[result], ir::product(past.tensor().shape) != 0});
  }
  return found;
}

}  // namespace

Task<ops::LoweredStage> VariantCache::lower(const ops::Stage& stage, const ops::Arguments& arguments, bool is_general,
                                            Pauses* pauses) {
  const Replays others = stages_[stage];  // The cache may drop one during a pause.
  ops::LowerOptions how{.on_node_error = options_.on_node_error, .is_general = is_general, .pauses = pauses};
  for (const auto& replay : others) how.earlier.push_back(&replay->variant().stage.signature);
  ops::LoweredStage lowered = co_await ops::lower(model_, stage, arguments, how);
  lowered.checks.place(arguments, lowered.symbols->hints(), weight_intervals_);
  co_return lowered;
}

bool VariantCache::passes_checks(const ops::LoweredStage& stage, const ops::Arguments& arguments,
                                 std::span<const int64_t> symbols) const {
  const ops::IndexChecks::Verdict verdict = stage.checks.on_host(arguments, symbols);
  if (verdict.fault && options_.refuses_bad_indices) throw Error(*verdict.fault);
  return verdict.is_decided;
}

uint64_t VariantCache::needed_by(const kernels::Program& program, const std::vector<kernels::TensorId>& outputs,
                                 std::span<const int64_t> symbols) const {
  const plan::MemoryLayout layout =
      plan::lay_out(program, outputs, plan::tensor_bytes(program, symbols), {}, resources_.target().limits);
  return needed_bytes(program, outputs, symbols, layout.bytes(), weights_, resources_);
}

void VariantCache::check_budget(const Variant& variant) const {
  if (options_.memory_budget == 0) return;
  const uint64_t needed = needed_by(variant.program, variant.outputs, variant.stage.symbols->hints());
  if (needed > options_.memory_budget) refuse_budget(needed, options_.memory_budget);
}

bool VariantCache::fits_budget(const Replay& replay, uint64_t arena_bytes) const {
  const Variant& variant = replay.variant();
  return options_.memory_budget == 0 || needed_bytes(variant.program, variant.outputs, replay.symbols(), arena_bytes,
                                                     weights_, resources_) <= options_.memory_budget;
}

Task<Variant> VariantCache::compile(const ops::Stage& stage, ops::LoweredStage lowered, Pauses* pauses) {
  compiler::Options how{
      .fuse = options_.fuse, .states = growing_results(stage, lowered), .after_pass = options_.after_pass};
  if (options_.memory_budget != 0) {
    how.budget = {options_.memory_budget, [this, symbols = lowered.symbols.get()](const compiler::Compiled& compiled) {
                    return needed_by(compiled.program, compiled.outputs, symbols->hints());
                  }};
  }
  ir::Target target = resources_.target();
  target.preferred_schedule = options_.preferred_schedule;
  target.f16_products = options_.f16_products;
  if (const auto& tuned = resources_.device().tuned_schedules(); tuned && (options_.uses_tuning || adapts()))
    target.tuned = &*tuned;
  Task<Variant> compiling = Variant::compile(std::move(lowered), target, weights_.layouts(), std::move(how), pauses);
  try {
    Variant variant = co_await compiling;
    if (!options_.refuses_bad_indices) variant.index_report.reset();
    co_return variant;
  } catch (const passes::Refusal& refusal) {
    const uint32_t origin = refusal.causes().begin()->first;
    if (origin >= model_.node_labels.size()) throw;
    throw passes::Refusal(format("node {}: {}", quote(model_.node_labels[origin]), refusal.what()), refusal.causes());
  }
}

Replay& VariantCache::add(Replays& replays, Variant variant, const ops::Arguments& arguments) {
  check_budget(variant);
  weights_.prepare_packing(variant.program);
  replays.push_front(std::make_shared<Replay>(std::move(variant), resources_, weights_, arenas_.buffers()));
  ++resources_.stats().variants;
  Replay& added = *replays.front();
  if (adapts())
    added.standing = {.example = example_of(arguments, &added.variant().stage.signature), .wants_tuning = true};
  if (replays.size() <= kMaxVariantsPerStage) return added;
  replays.pop_back();
  if (options_.on_warning && !std::exchange(has_warned_, true)) {
    options_.on_warning(
        format("the model has needed over {} plans, so some will be compiled again; pad its inputs to fewer shapes",
               kMaxVariantsPerStage));
  }
  return added;
}

std::optional<VariantCache::Match> VariantCache::find(const Replays& replays, const ops::Arguments& arguments) const {
  // In doublings of the size. A plan of the call's own class can be further off than a general one.
  constexpr double kGuessed = 1, kMisfit = 0.5, kNear = 1;
  std::optional<Match> best;
  double least = 0;
  bool is_served = false;
  for (auto replay = replays.begin(); replay != replays.end() && !(is_served && least < kGuessed); ++replay) {
    const Variant& variant = (*replay)->variant();
    std::optional<std::vector<int64_t>> symbols = variant.stage.signature.match(arguments);
    if (!symbols) continue;
    const bool is_provisional = (*replay)->standing.is_provisional;
    const auto fails = [&](const ir::Guard& preference) { return !preference.holds(*symbols); };
    const auto misfits = static_cast<double>(std::ranges::count_if(variant.stage.signature.preferences, fails));
    const bool serves = misfits == 0 && !is_provisional;
    // A program that makes one call is better off waiting for the plan that suits it.
    if (!serves && !(adapts() && (has_run_ || is_provisional))) continue;
    const double distance = adapts() && (replays.size() > 1 || !serves) ? variant.distance_to(*symbols) : 0;
    const double rank = distance + (is_provisional ? kGuessed : 0) + misfits * kMisfit;
    const bool is_better = !best || rank < least;
    if ((!is_better && !serves) || !passes_checks(variant.stage, arguments, *symbols)) continue;
    is_served |= serves;
    if (is_better) {
      const bool is_near = !serves && !variant.weight_flops.is_constant() && distance < kNear;
      best = Match{replay, std::move(*symbols), false, is_near};
      least = rank;
    }
  }
  if (best) best->is_served = is_served;
  return best;
}

void VariantCache::wish_for_better(const ops::Stage& stage, const ops::Arguments& arguments, const Match& match) {
  const std::shared_ptr<Replay>& stopgap = *match.replay;
  if (stopgap->standing.is_irreplaceable) return;
  // Planning slows the runs that it shares, and a plan for much the same size is about as quick.
  is_on_stopgap |= !match.is_near;
  const auto earlier = std::ranges::find(wishes, stopgap, [](const Wish& wish) { return wish.stopgap.lock(); });
  const bool is_urgent = earlier != wishes.end() && !match.is_near;
  if (earlier != wishes.end()) wishes.erase(earlier);
  wishes.push_front({stage, example_of(arguments, &stopgap->variant().stage.signature), stopgap, false, is_urgent});
}

bool VariantCache::is_granted(const Wish& wish) const {
  const auto replays = stages_.find(wish.stage);
  if (replays == stages_.end()) return false;
  const std::optional<Match> match = find(replays->second, arguments_of(wish.example));
  return match && (match->is_served || (wish.is_general && (*match->replay)->standing.is_provisional));
}

Task<Variant> VariantCache::plan(const Wish& wish, Pauses& pauses) {
  const ops::Arguments arguments = arguments_of(wish.example);
  ops::LoweredStage lowered = co_await lower(wish.stage, arguments, wish.is_general, &pauses);
  Task<Variant> compiling = compile(wish.stage, std::move(lowered), &pauses);
  co_return co_await compiling;
}

void VariantCache::adopt(const Wish& wish, Variant variant) {
  add(stages_[wish.stage], std::move(variant), arguments_of(wish.example)).standing.is_provisional = wish.is_general;
}

std::pair<const ops::Stage*, std::shared_ptr<Replay>> VariantCache::untuned() const {
  for (const auto& [stage, replays] : stages_) {
    for (const auto& replay : replays) {
      const Replay::Standing& standing = replay->standing;
      if (standing.wants_tuning && standing.has_run && !standing.is_provisional) return {&stage, replay};
    }
  }
  return {};
}

void VariantCache::draw(const ops::Stage& stage, std::span<int64_t> symbols) {
  if (!entropy_) entropy_ = std::random_device()();
  const uint64_t count = draw_counts_[stage]++;
  symbols[0] = static_cast<int64_t>(mix(0, count) >> 33U);
  symbols[1] = static_cast<int64_t>(mix(*entropy_, count) >> 33U);
}

Task<std::shared_ptr<Replay>> VariantCache::prepare(const ops::Stage& stage, const ops::Arguments& arguments,
                                                    AbortFlag abort) {
  Replays& replays = stages_[stage];
  std::optional<Match> match = find(replays, arguments);
  const bool is_new = !match;
  if (is_new) {
    ops::LoweredStage lowered = lower(stage, arguments).wait();
    expect(passes_checks(lowered, arguments, lowered.symbols->hints()), "checks to suit the call that placed them");
    add(replays, compile(stage, std::move(lowered)).wait(), arguments);
    match = Match{replays.begin(), replays.front()->variant().stage.symbols->hints(), true};
  }
  replays.splice(replays.begin(), replays, match->replay);
  std::shared_ptr<Replay> replay = replays.front();
  if (!match->is_served) wish_for_better(stage, arguments, *match);
  std::vector<int64_t>& symbols = match->symbols;
  if (const std::optional<size_t> first = replay->variant().stage.signature.first_draw)
    draw(stage, std::span(symbols).subspan(*first));
  if (replay->is_ready_for(symbols)) co_return replay;

  replay->resize(std::move(symbols));
  if (replay->is_bound()) co_return replay;
  if (!is_new && !fits_budget(*replay, replay->layout().bytes())) {
    // These sizes need a plan of their own. The old layout would keep them, and so be too large for smaller ones too.
    replays.pop_front();
    replay.reset();
    co_return co_await prepare(stage, arguments, abort);
  }
  const kernels::Program& program = replay->variant().program;
  if (options_.memory_budget != 0 && weights_.missing_bytes(program) != 0) arenas_.shrink();
  co_await weights_.load(program, abort);
  grow_arenas(*replay);
  co_await resources_.settle();
  replay->bind();
  replay->standing.has_run = true;
  co_return replay;
}

template <class T>
Task<T> VariantCache::in_slices(Task<T> task, Pauses& pauses) {
  constexpr std::chrono::milliseconds kWhileLoading(30);
  while (!pauses.advance(task, kWhileLoading)) co_await resources_.device().give_way();
  co_return task.await_resume();
}

Task<bool> VariantCache::warm_up(const ops::Stage& stage, ops::Arguments arguments, bool are_realistic, Reach reach) {
  Pauses pauses;
  bool is_beyond_doubt = false;
  try {
    if (reach == Reach::general && is_granted({stage, example_of(arguments, nullptr), {}, true})) co_return true;
    Task<ops::LoweredStage> lowering = in_slices(lower(stage, arguments, reach == Reach::general, &pauses), pauses);
    ops::LoweredStage lowered = co_await lowering;
    if (!are_realistic && !lowered.signature.probes.empty()) co_return false;
    const bool is_provisional = reach != Reach::own_class && !lowered.symbols->hints().empty();
    Task<Variant> compiling = in_slices(compile(stage, std::move(lowered), &pauses), pauses);
    Variant variant = co_await compiling;
    is_beyond_doubt = variant.stage.symbols->hints().empty() ||
                      (options_.memory_budget != 0 && weights_.missing_bytes(variant.program) > options_.memory_budget);
    add(stages_[stage], std::move(variant), arguments).standing.is_provisional = is_provisional;
    co_return true;
  } catch (const Error&) {
    // The guess may be at fault. If the model is, the first run will say so.
    if (is_beyond_doubt) throw;
    co_return false;
  }
}

Task<> VariantCache::load_weights(AbortFlag abort) {
  for (const auto& stage : stages_) {
    for (const auto& replay : stage.second) co_await weights_.load(replay->variant().program, abort);
  }
  co_await resources_.settle();
}

void VariantCache::clear() {
  stages_.clear();
  wishes.clear();
  arenas_.discard();
  resources_.forget_shared();
}

void VariantCache::end_run() {
  has_run_ = true;
  // An assessment reports what the largest of its runs holds.
  if (options_.observer != nullptr) return;
  if (!shrink_policy_.should_shrink(resources_.stats().activation_bytes, std::exchange(used_bytes_, 0))) return;
  for (const auto& [stage, replays] : stages_) {
    for (const auto& replay : replays) replay->forget_sizes();
  }
  arenas_.shrink();
  resources_.drop_spare_buffers();
}

void VariantCache::grow_arenas(const Replay& replay) {
  const std::vector<uint64_t>& sizes = replay.layout().arena_sizes;
  // Arenas that suit every variant at once may be too much.
  if (!fits_budget(replay, arenas_.bytes_with(sizes))) arenas_.shrink();
  std::vector<std::shared_ptr<Replay>> bound;
  for (const auto& [stage, replays] : stages_)
    std::ranges::copy_if(replays, std::back_inserter(bound), &Replay::is_bound);
  arenas_.grow(sizes);
  // Binding the others again now keeps the promise that a repeated shape creates nothing.
  for (const auto& other : bound) {
    if (!other->is_bound()) other->bind();
  }
}

void VariantCache::unbind() {
  for (const auto& [stage, replays] : stages_) {
    for (const auto& replay : replays) replay->unbind();
  }
}

}  // namespace weft::runtime
