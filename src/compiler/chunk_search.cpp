#include "compiler/chunk_search.h"

#include "passes/fuse/fuse.h"
#include "passes/partition/chunk_planner.h"
#include "plan/memory.h"

namespace weft::compiler {
namespace {

using namespace ir;
using passes::ChunkPlanner;

constexpr int kMaxAttempts = 6;
constexpr uint64_t kLargeActivationBytes = 1U << 30U;
constexpr double kUnnoticedSlowdown = 0.03;

class Search {
 public:
  Search(const Budget& budget, const Nodes& results, const Target& target, const Options& options)
      : budget_(budget),
        target_(target),
        options_(options),
        results_(passes::copy_with_fixed_sizes(results, graph_)),
        planner_(results_, passes::fuse(roots_among(results_), target, {.enabled = options.fuse, .merges = false}),
                 target) {}

  Compiled run() {
    // What the planner does not count shows only in the finished plan, so it aims lower by each miss.
    Attempt smallest = attempt({});
    uint64_t aim = planner_.most_bytes();
    for (uint64_t needed = smallest.needed, tries = 0; needed > budget_.bytes && tries < kMaxAttempts; ++tries) {
      aim -= std::min(aim, std::max(needed - budget_.bytes, tries * aim / 16));
      const std::optional<ChunkPlanner::Chains> chains = planner_.find(aim);
      if (!chains) break;
      Attempt next = attempt(*chains);
      if (next.needed <= budget_.bytes) return std::move(next.compiled);
      needed = next.needed;
      aim = planner_.most_bytes(*chains);
    }
    // These aims do not depend on the budget. The least is not always the smallest in the end.
    for (const uint64_t eighths : {14, 11, 9, 8}) {
      if (smallest.needed <= budget_.bytes) break;
      const std::optional<ChunkPlanner::Chains> chains = planner_.find(planner_.least_bytes() * eighths / 8);
      if (!chains || chains->empty()) continue;
      if (Attempt next = attempt(*chains); next.needed < smallest.needed) smallest = std::move(next);
    }
    return std::move(smallest.compiled);
  }

  std::optional<Compiled> run_cheaply() {
    for (const uint64_t sixths : {4, 5}) {
      const std::optional<ChunkPlanner::Chains> chains = planner_.find(planner_.most_bytes() * sixths / 6);
      if (!chains || planner_.slowdown(*chains) > kUnnoticedSlowdown) continue;
      if (Attempt next = attempt(*chains); next.needed < budget_.bytes) return std::move(next.compiled);
    }
    return std::nullopt;
  }

 private:
  struct Attempt {
    Compiled compiled;
    uint64_t needed;
  };

  Attempt attempt(const ChunkPlanner::Chains& chains) const {
    auto graph = std::make_unique<Graph>();
    Nodes chunked = planner_.apply(chains, *graph);
    Compiled compiled = generate(std::move(chunked), target_, options_, std::move(graph)).wait();
    const uint64_t needed = budget_.needed_by(compiled);
    return {std::move(compiled), needed};
  }

  const Budget& budget_;
  const Target& target_;
  const Options& options_;
  Graph graph_;
  Nodes results_;
  ChunkPlanner planner_;
};

}  // namespace

Compiled chunk_to_fit(const Nodes& results, const Target& target, const Options& options) {
  return Search(*options.budget, results, target, options).run();
}

Compiled chunk_if_free(Compiled whole, const Nodes& results, const Target& target, const Options& options) {
  const auto activation_bytes = [&](const Compiled& compiled) {
    return plan::lay_out(compiled.program, compiled.outputs, plan::tensor_bytes(compiled.program, {}), {},
                         target.limits)
        .bytes();
  };
  const Budget less{activation_bytes(whole), activation_bytes};
  if (less.bytes <= kLargeActivationBytes) return whole;
  return Search(less, results, target, options).run_cheaply().value_or(std::move(whole));
}

}  // namespace weft::compiler
