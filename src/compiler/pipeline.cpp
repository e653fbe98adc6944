#include "compiler/pipeline.h"

#include "compiler/chunk_search.h"
#include "passes/copy.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/merge_groups.h"
#include "passes/layout/caches.h"
#include "passes/partition/fit_bindings.h"
#include "passes/rewrite/rewrites.h"

namespace weft::compiler {

using namespace passes;

namespace {

NodeSet sources_of_extremes(const Nodes& results) {
  NodeSet sources;
  for (const Node* node : reachable(results)) {
    if (node->op == Op::extremes) sources.insert(source_of_extremes(node));
  }
  return sources;
}

}  // namespace

Task<Compiled> compile(Nodes results, const Target& target, WeightLayouts& weights, const Options& options,
                       Pauses* pauses) {
  const RewriteContext context{target, weights};
  const auto take = [&](std::string_view pass, Nodes rewritten) {
    results = std::move(rewritten);
    if (options.after_pass) options.after_pass(pass, results);
    return pause(pauses);
  };
  co_await take("lowering", results);
  co_await take("widen_statistics", widen_statistics(results));
  co_await take("skip_unobserved_casts", skip_unobserved_casts(results));
  co_await take("expand_convolutions", expand_convolutions(results, context));
  co_await take("merge_sibling_matmuls", merge_sibling_matmuls(results, context));
  co_await take("place_weights", place_weights(results, context));
  co_await take("split_oversized", split_oversized(results, context));
  // What is folded takes memory for good.
  if (options.fuse && !options.budget) co_await take("fold_weights", weights.folded().fold(results));

  Compiled compiled = co_await generate(results, target, options, nullptr, pauses);
  if (options.fuse && has_fixed_sizes(results)) compiled = chunk_if_free(std::move(compiled), results, target, options);
  if (options.budget && options.budget->needed_by(compiled) > options.budget->bytes)
    compiled = chunk_to_fit(results, target, options);
  co_return compiled;
}

Task<Compiled> generate(Nodes results, const Target& target, const Options& options, std::unique_ptr<Graph> graph,
                        Pauses* pauses) {
  // Each round at least halves something. What is still too large after them is refused when its kernel is printed.
  constexpr int kMaxRounds = 48;
  Nodes roots;
  Groups groups;
  for (int round = 0;; ++round) {
    if (graph && options.after_pass) options.after_pass("partition", results);
    Nodes caches, stored = results;
    const NodeSet searched = options.states.empty() ? NodeSet() : sources_of_extremes(results);
    for (const auto [place, has_past] : options.states) {
      const Node* part = growing_part(*results[place], has_past, target.limits);
      // The search for extremes takes a tensor as one run of memory.
      if (part != nullptr && !searched.contains(part)) stored[place] = caches.emplace_back(part);
    }
    roots = roots_among(stored);
    groups = fuse(roots, target, {.enabled = options.fuse, .caches = std::move(caches)});
    co_await pause(pauses);

    auto next = std::make_unique<Graph>();
    std::optional<Nodes> split =
        round < kMaxRounds ? fit_bindings(results, groups, target.limits, *next) : std::nullopt;
    if (!split) break;
    results = std::move(*split);
    graph = std::move(next);
  }

  Precision precision = choose_precision(groups, roots, options.feeds_a_stage);
  Task<kernels::Program> printing = kernels::generate(std::move(groups), roots, target, std::move(precision), pauses);
  kernels::Program program = co_await printing;
  Compiled compiled{std::move(graph), std::move(results), roots, std::move(program)};
  for (const Node* root : roots) compiled.outputs.push_back(compiled.program.tensor_of(root));
  co_return compiled;
}

bool needs_gpu(const Node* result) {
  return result->op != Op::input && result->op != Op::constant && result->op != Op::sizes && result->size() != 0;
}

Nodes roots_among(const Nodes& results) {
  Nodes roots;
  std::ranges::copy_if(results, std::back_inserter(roots), needs_gpu);
  return roots;
}

}  // namespace weft::compiler
