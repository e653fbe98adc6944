#include "runtime/variant_cache.h"

#include <random>

#include "base/math.h"

namespace weft::runtime {
namespace {

constexpr size_t kMaxVariantsPerStage = 16;

}  // namespace

ops::LoweredStage VariantCache::lower(const ops::Stage& stage, const ops::Arguments& arguments) {
  std::vector<const ops::Signature*> earlier;
  for (const auto& replay : stages_[stage]) earlier.push_back(&replay->variant().stage.signature);
  return ops::lower(model_, stage, arguments, earlier, options_.on_node_error);
}

void VariantCache::add(Replays& replays, ops::LoweredStage lowered) {
  for (const std::string& warning : lowered.warnings) {
    if (warnings_.insert(warning).second && options_.on_warning) options_.on_warning(warning);
  }
  Variant variant(std::move(lowered), resources_.target(), weights_.layouts(), options_);
  replays.push_front(std::make_shared<Replay>(std::move(variant), resources_, weights_, arenas_));
  ++resources_.stats().variants;
  if (replays.size() > kMaxVariantsPerStage) replays.pop_back();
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
    if (symbols) replays.splice(replays.begin(), replays, replay);
  }
  if (!symbols) {
    add(replays, lower(stage, arguments));
    symbols = replays.front()->variant().stage.symbols->hints();
  }
  std::shared_ptr<Replay> replay = replays.front();
  if (const std::optional<size_t> first = replay->variant().stage.signature.first_draw)
    draw(stage, std::span(*symbols).subspan(*first));
  if (replay->is_ready_for(*symbols)) co_return replay;

  replay->resize(std::move(*symbols));
  if (replay->is_bound()) co_return replay;
  const kernels::Program& program = replay->variant().program;
  try {
    resources_.check_budget(weights_.missing_bytes(program) + arena_growth(replay->layout()));
  } catch (const Error&) {
    // Its layout would keep these sizes, and so refuse smaller ones too.
    replays.pop_front();
    throw;
  }
  co_await weights_.load(program, abort);
  grow_arenas(replay->layout());
  co_await resources_.settle();
  replay->bind();
  co_return replay;
}

Task<> VariantCache::warm_up(const ops::Stage& stage, const ops::Arguments& arguments, AbortFlag abort) {
  Replays& replays = stages_[stage];
  try {
    ops::LoweredStage lowered = lower(stage, arguments);
    if (!lowered.signature.probes.empty()) co_return;
    add(replays, std::move(lowered));
  } catch (const Error&) {
    // The guess may be at fault. If the model is, the first run will say so.
    co_return;
  }
  co_await weights_.load(replays.front()->variant().program, abort);
  co_await resources_.settle();
}

void VariantCache::clear() {
  stages_.clear();
  arenas_.clear();
  resources_.forget_shared();
}

uint64_t VariantCache::arena_growth(const plan::MemoryLayout& layout) const {
  uint64_t growth = 0;
  for (size_t i = 0; i < layout.arena_sizes.size(); ++i) {
    growth += layout.arena_sizes[i] - std::min(layout.arena_sizes[i], i < arenas_.size() ? arenas_[i]->size() : 0);
  }
  return growth;
}

void VariantCache::grow_arenas(const plan::MemoryLayout& layout) {
  bool has_moved = false;
  for (size_t i = 0; i < layout.arena_sizes.size(); ++i) {
    if (i == arenas_.size()) arenas_.emplace_back();
    if (arenas_[i] && arenas_[i]->size() >= layout.arena_sizes[i]) continue;
    has_moved |= arenas_[i] != nullptr;
    arenas_[i].reset();
    arenas_[i] = resources_.allocate(layout.arena_sizes[i], BufferUsage::storage, Purpose::activations);
  }
  // Binding the others again now keeps the promise that a repeated shape creates nothing.
  for (auto& [stage, replays] : stages_) {
    for (const auto& replay : replays) {
      if (has_moved && replay->is_bound()) replay->bind();
    }
  }
}

}  // namespace weft::runtime
