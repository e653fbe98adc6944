#include "plan/compile.h"

#include <algorithm>

#include "passes/caches.h"
#include "passes/fuse_decoding.h"
#include "plan/chunks.h"
#include "plan/fit_bindings.h"
#include "plan/memory.h"

namespace weft::plan {
namespace {

using namespace ir;

// Each round at least halves something. What is still too large after them is refused when its kernel is printed.
constexpr int kMaxReliefRounds = 48;
constexpr int kMaxAttempts = 6;
// Activations beyond this are chunked without a budget, if that takes hardly any time.
constexpr uint64_t kLavishBytes = 1U << 30U;
constexpr double kUnnoticedSlowdown = 0.03;

Nodes roots_among(const Nodes& results) {
  Nodes roots;
  std::ranges::copy_if(results, std::back_inserter(roots), needs_gpu);
  return roots;
}

Compiled finish(Compiled compiled, const Target& target, const CompileOptions& options) {
  std::vector<passes::Group> groups;
  for (int round = 0;; ++round) {
    compiled.roots = roots_among(compiled.results);
    groups = passes::fuse(compiled.roots, target, options.fuse);
    auto graph = std::make_unique<Graph>();
    std::optional<Nodes> relieved =
        round < kMaxReliefRounds ? relieve_bindings(compiled.results, groups, target.limits, *graph) : std::nullopt;
    if (!relieved) break;
    compiled = {std::move(graph), std::move(*relieved)};
  }
  const bool has_pieces = std::ranges::any_of(groups, [](const passes::Group& g) { return passes::is_part(*g.root); });
  const Nodes caches = passes::find_caches(compiled.roots, options.argument_shapes, target.limits);
  groups = passes::fuse_decoding(std::move(groups), compiled.roots, caches, target.limits, options.fuse && !has_pieces);
  compiled.program = kernels::generate(groups, compiled.roots, target, options.zeroed_kernel, options.feeds_a_stage);
  for (const Node* root : compiled.roots) compiled.outputs.push_back(compiled.program.tensor_of(root, target.limits));
  return compiled;
}

class Search {
 public:
  Search(const Budget& budget, const Nodes& results, const Target& target, const CompileOptions& options)
      : budget_(budget),
        target_(target),
        options_(options),
        results_(passes::copy_with_fixed_sizes(results, graph_)),
        planner_(results_, passes::fuse(roots_among(results_), target, options.fuse), target.limits) {}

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
    Compiled compiled{std::make_unique<Graph>()};
    compiled.results = planner_.apply(chains, *compiled.graph);
    compiled = finish(std::move(compiled), target_, options_);
    const uint64_t needed = budget_.needed_by(compiled);
    return {std::move(compiled), needed};
  }

  const Budget& budget_;
  const Target& target_;
  const CompileOptions& options_;
  Graph graph_;
  Nodes results_;
  ChunkPlanner planner_;
};

}  // namespace

bool needs_gpu(const Node* result) {
  return result->op != Op::input && result->op != Op::constant && result->op != Op::sizes && result->size() != 0;
}

Compiled compile(Nodes results, const Target& target, const CompileOptions& options) {
  const bool may_chunk = options.fuse && passes::has_fixed_sizes(results);
  Compiled whole = finish({nullptr, results}, target, options);
  if (!may_chunk) return whole;
  const auto activation_bytes = [&](const Compiled& compiled) {
    return lay_out(compiled.program, compiled.outputs, tensor_bytes(compiled.program, {}), {}, target.limits).bytes();
  };
  const Budget less{activation_bytes(whole), activation_bytes};
  std::optional<Compiled> chunked =
      less.bytes > kLavishBytes ? Search(less, results, target, options).run_cheaply() : std::nullopt;
  return chunked ? std::move(*chunked) : std::move(whole);
}

Compiled compile_within(const Budget& budget, const Nodes& results, const Target& target,
                        const CompileOptions& options) {
  Compiled whole = compile(results, target, options);
  return budget.needed_by(whole) <= budget.bytes ? std::move(whole) : Search(budget, results, target, options).run();
}

}  // namespace weft::plan
