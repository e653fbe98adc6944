#include "runtime/size_solver.h"

#include <algorithm>
#include <bit>

#include "ops/lowering/lowerer.h"

namespace weft::runtime {
namespace {

constexpr int kMostAttempts = 64;
constexpr size_t kMostGuards = 12;
constexpr int64_t kNearby = 1024, kLargestSize = 1 << 20;

// One try at lowering the model, which keeps its guards if it fails.
struct Attempt {
  Attempt(const onnx::Model& model, const StageValues& arguments) {
    const ops::Stage entry = ops::entry_stage(model.graph);
    const ops::NodeErrorHandler no_handler;
    try {
      ops::Lowerer(model, entry, stage, no_handler).run(arguments_of(arguments), {}).wait();
    } catch (const Error& error) {
      is_refused = error.kind() == ErrorKind::bad_model;
    }
  }

  size_t progress() const { return is_refused ? stage.graph->size() + stage.symbols->guards().size() : SIZE_MAX; }

  ops::LoweredStage stage{.symbols = std::make_unique<ir::Symbols>(), .graph = std::make_unique<ir::Graph>()};
  bool is_refused = false;
};

// The guessed dimensions that a guard depends on, by symbol.
std::vector<uint32_t> unknowns_in(const ir::Expr& value, const ir::Symbols& symbols, const Sizes& guesses) {
  std::set<uint32_t> found;
  for (const auto& entry : symbols_of(value)) found.insert(entry.first);
  for (auto definition = symbols.definitions().rbegin(); definition != symbols.definitions().rend(); ++definition) {
    if (!found.contains(static_cast<uint32_t>(definition->symbol))) continue;
    for (const auto& entry : symbols_of(definition->value)) found.insert(entry.first);
  }
  std::erase_if(found, [&](uint32_t symbol) { return !guesses.contains(symbols.names()[symbol]); });
  return {found.begin(), found.end()};
}

// A size for all the `unknowns` at which the guard no longer holds.
std::optional<int64_t> size_against(const ir::Guard& guard, const std::vector<uint32_t>& unknowns,
                                    const ir::Symbols& symbols) {
  std::vector<int64_t> values = symbols.hints();
  const int64_t start = values[unknowns[0]];
  const auto with = [&](int64_t size) -> const std::vector<int64_t>& {
    for (const uint32_t symbol : unknowns) values[symbol] = size;
    for (const auto& [symbol, value] : symbols.definitions()) values[symbol] = value.evaluate(values);
    return values;
  };
  const auto breaks = [&](int64_t size) { return !guard.holds(with(size)); };
  const auto side = [&](int64_t size) {
    const int64_t value = guard.value.evaluate(with(size));
    return value < 0 ? -1 : value > 0 || guard.test == ir::Guard::Test::nonnegative ? 1 : 0;
  };

  int64_t found = start + 1;
  while (found < start + kNearby && !breaks(found)) ++found;
  // Past those, the value is taken to be monotonic.
  for (const int64_t end : {int64_t{1}, kLargestSize}) {
    if (breaks(found) || side(end) == side(start)) continue;
    found = end;
    for (int64_t same = start; std::abs(found - same) > 1;) {
      const int64_t middle = (same + found) / 2;
      (side(middle) == side(start) ? same : found) = middle;
    }
  }
  if (!breaks(found)) return std::nullopt;
  if (guard.test != ir::Guard::Test::nonzero) return found;
  // A stride makes several lengths fit, and people choose the roundest.
  int64_t roundest = found;
  const auto roundness = [](int64_t size) { return std::countr_zero(static_cast<uint64_t>(size)); };
  for (const int64_t step : {-1, 1}) {
    for (int64_t size = found + step; size > 0 && std::abs(size - found) < kNearby && breaks(size); size += step) {
      if (roundness(size) > roundness(roundest)) roundest = size;
    }
  }
  return roundest;
}

// Other sizes to try after a refusal, likeliest first. `in_doubt` gets the dimensions behind its latest guards.
std::vector<Sizes> proposals(const ir::Symbols& symbols, const Sizes& sizes, std::set<std::string>& in_doubt) {
  std::vector<Sizes> found;
  const std::vector<ir::Guard>& guards = symbols.guards();
  for (size_t back = 1; back <= std::min(guards.size(), kMostGuards); ++back) {
    const ir::Guard& guard = guards[guards.size() - back];
    const std::vector<uint32_t> unknowns = unknowns_in(guard.value, symbols, sizes);
    std::vector<std::vector<uint32_t>> choices;
    if (unknowns.size() > 1) choices.push_back(unknowns);  // As for a square image.
    for (const uint32_t symbol : unknowns) {
      in_doubt.insert(symbols.names()[symbol]);
      choices.push_back({symbol});
    }
    for (const std::vector<uint32_t>& changed : choices) {
      const std::optional<int64_t> size =
          guard.test == ir::Guard::Test::zero ? std::nullopt : size_against(guard, changed, symbols);
      if (!size) continue;
      Sizes& proposal = found.emplace_back(sizes);
      for (const uint32_t symbol : changed) proposal[symbols.names()[symbol]] = *size;
    }
  }
  return found;
}

}  // namespace

SolvedSizes solve_sizes(const onnx::Model& model, Sizes guesses,
                        const std::function<StageValues(const Sizes&)>& arguments_for) {
  Attempt best(model, arguments_for(guesses));
  int attempts = 0;
  const auto improves = [&](const Sizes& sizes) {
    if (++attempts > kMostAttempts) return false;
    try {
      Attempt attempt(model, arguments_for(sizes));
      if (attempt.progress() <= best.progress()) return false;
      best = std::move(attempt);
      return true;
    } catch (const std::exception&) {
      return false;  // No tensor can have such sizes.
    }
  };
  std::set<std::string> solved;
  while (best.is_refused) {
    std::set<std::string> in_doubt;
    const std::vector<Sizes> candidates = proposals(*best.stage.symbols, guesses, in_doubt);
    const auto better = std::ranges::find_if(candidates, improves);
    if (better == candidates.end()) {
      std::vector<std::string> unsolved;
      std::ranges::set_difference(in_doubt, solved, std::back_inserter(unsolved));
      if (unsolved.empty()) unsolved.assign(in_doubt.begin(), in_doubt.end());
      return {std::move(guesses), std::move(unsolved)};
    }
    for (const auto& [name, size] : *better) {
      if (std::exchange(guesses[name], size) != size) solved.insert(name);
    }
  }
  return {std::move(guesses), {}};
}

}  // namespace weft::runtime
