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
  for (const auto [input, output, grows] : onnx::find_states(graph)) {
    const std::vector<std::string>* passed_on = lowered.interruption ? &lowered.interruption->next.names : nullptr;
    const size_t result = passed_on != nullptr ? place_in(*passed_on, graph.outputs[output].name) : output;
    const size_t argument = place_in(stage.names, graph.inputs[input].name);
    if (!grows || argument == stage.names.size() || (passed_on != nullptr && result == passed_on->size())) continue;
    const auto& past = lowered.signature.arguments[argument];
    if (past.kind == ir::BundleKind::tensor && lowered.results[result].kind == ir::BundleKind::tensor)
      found.push_back({first_items[result], ir::product(past.tensor().shape) != 0});
  }
  return found;
}

}  // namespace

ops::LoweredStage VariantCache::lower(const ops::Stage& stage, const ops::Arguments& arguments) {
  std::vector<const ops::Signature*> earlier;
  for (const auto& replay : stages_[stage]) earlier.push_back(&replay->variant().stage.signature);
  ops::LoweredStage lowered = ops::lower(model_, stage, arguments, earlier, options_.on_node_error);
  lowered.checks.place(arguments, lowered.symbols->hints(), weight_intervals_);
  return lowered;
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

Variant VariantCache::compile(const ops::Stage& stage, ops::LoweredStage lowered) {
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
  try {
    Variant variant(std::move(lowered), target, weights_.layouts(), std::move(how));
    if (!options_.refuses_bad_indices) variant.index_report.reset();
    return variant;
  } catch (const passes::Refusal& refusal) {
    const uint32_t origin = refusal.causes().begin()->first;
    if (origin >= model_.node_labels.size()) throw;
    throw passes::Refusal(format("node {}: {}", quote(model_.node_labels[origin]), refusal.what()), refusal.causes());
  }
}

void VariantCache::add(Replays& replays, Variant variant) {
  check_budget(variant);
  weights_.prepare_packing(variant.program);
  replays.push_front(std::make_shared<Replay>(std::move(variant), resources_, weights_, arenas_.buffers()));
  ++resources_.stats().variants;
  if (replays.size() <= kMaxVariantsPerStage) return;
  replays.pop_back();
  if (options_.on_warning && !std::exchange(has_warned_, true)) {
    options_.on_warning(
        format("the model has needed over {} plans, so some will be compiled again; pad its inputs to fewer shapes",
               kMaxVariantsPerStage));
  }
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
  std::optional<std::vector<int64_t>> symbols;
  for (auto replay = replays.begin(); replay != replays.end() && !symbols; ++replay) {
    symbols = (*replay)->variant().stage.signature.match(arguments);
    if (symbols && !passes_checks((*replay)->variant().stage, arguments, *symbols)) symbols.reset();
    if (symbols) replays.splice(replays.begin(), replays, replay);
  }
  const bool is_new = !symbols;
  if (is_new) {
    ops::LoweredStage lowered = lower(stage, arguments);
    expect(passes_checks(lowered, arguments, lowered.symbols->hints()), "checks to suit the call that placed them");
    add(replays, compile(stage, std::move(lowered)));
    symbols = replays.front()->variant().stage.symbols->hints();
  }
  std::shared_ptr<Replay> replay = replays.front();
  if (const std::optional<size_t> first = replay->variant().stage.signature.first_draw)
    draw(stage, std::span(*symbols).subspan(*first));
  if (replay->is_ready_for(*symbols)) co_return replay;

  replay->resize(std::move(*symbols));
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
  co_return replay;
}

Task<> VariantCache::warm_up(const ops::Stage& stage, const ops::Arguments& arguments, AbortFlag abort) {
  Replays& replays = stages_[stage];
  bool is_beyond_doubt = false;
  try {
    ops::LoweredStage lowered = lower(stage, arguments);
    if (!lowered.signature.probes.empty()) co_return;
    Variant variant = compile(stage, std::move(lowered));
    is_beyond_doubt = variant.stage.symbols->hints().empty() ||
                      (options_.memory_budget != 0 && weights_.missing_bytes(variant.program) > options_.memory_budget);
    add(replays, std::move(variant));
  } catch (const Error&) {
    // The guess may be at fault. If the model is, the first run will say so.
    if (is_beyond_doubt) throw;
    co_return;
  }
  co_await weights_.load(replays.front()->variant().program, abort);
  co_await resources_.settle();
}

void VariantCache::clear() {
  stages_.clear();
  arenas_.discard();
  resources_.forget_shared();
}

void VariantCache::end_run() {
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
