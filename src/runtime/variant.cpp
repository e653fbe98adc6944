#include "runtime/variant.h"

#include <cmath>

#include "passes/layout/caches.h"

namespace weft::runtime {
namespace {

using namespace ir;

std::shared_ptr<const ops::Provenance> provenance_of(const Node& node) {
  const auto names = [](const std::vector<Dim>& sizes) {
    std::vector<std::string> found;
    for (const Dim& size : sizes) found.push_back(size.is_constant() ? "" : to_string(size));
    return found;
  };
  auto provenance = std::make_shared<ops::Provenance>(ops::Provenance{names(node.shape)});
  if (node.op == Op::constant) provenance->elements.emplace();
  if (node.op == Op::sizes) provenance->elements = names(node.elements());
  return provenance;
}

}  // namespace

Task<Variant> Variant::compile(ops::LoweredStage lowered, const Target& target, passes::WeightLayouts& layouts,
                               compiler::Options options, Pauses* pauses) {
  Nodes nodes;
  for (const Bundle<Value>& result : lowered.results) {
    for (const Value& value : result.items) nodes.push_back(value.node());
  }
  if (lowered.checks.report()) nodes.push_back(lowered.checks.report().node());
  options.feeds_a_stage = !lowered.ends_model;
  compiler::Compiled compiled = co_await compiler::compile(std::move(nodes), target, layouts, options, pauses);
  co_return Variant(std::move(lowered), std::move(compiled));
}

Variant::Variant(ops::LoweredStage lowered, compiler::Compiled compiled) : stage(std::move(lowered)) {
  graph = std::move(compiled.graph);
  roots = std::move(compiled.roots);
  program = std::move(compiled.program);
  outputs = std::move(compiled.outputs);

  const passes::NodeSet stored(roots.begin(), roots.end());
  auto next = compiled.results.begin();
  for (const Bundle<Value>& result : stage.results) {
    results.push_back(result.map([&](const Value& /*before_passes*/) {
      const Node* node = *next++;
      if (!compiler::needs_gpu(node)) return Result{node, std::nullopt, provenance_of(*node)};
      const bool is_root = stored.contains(node);
      return Result{node, program.stored.at(is_root ? node : node->inputs[0]), provenance_of(*node)};
    }));
  }
  if (stage.checks.report()) {
    expect(compiler::needs_gpu(*next), "the host to make the checks that it can");
    index_report = program.stored.at(*next);
  }
  for (kernels::TensorId id = 0; id < program.tensors.size(); ++id) {
    const Node* node = program.tensors[id].node;
    if (node != nullptr && node->op == Op::input) inputs.push_back({id, node->slot()});
    if (!program.tensors[id].is_cache) continue;
    const auto [past, fresh, splice] = passes::extension_of(*node);
    appends.push_back({id, node, past != nullptr ? std::optional(past->slot()) : std::nullopt, fresh->dim(-2)});
    if (!splice) continue;
    appends.back().starts = slice(splice->starts, 2, 0, 1).node();
    appends.back().ends = slice(splice->ends, 2, 0, 1).node();
  }
  stage.signature.guards = stage.symbols->guards();
  stage.signature.preferences = stage.symbols->preferences();
  const auto is_fixed = [](const Node* operand) {
    // A weight is repeated for a batch that may be free.
    while (is_view(*operand)) operand = operand->inputs[0];
    return operand->size().is_constant();
  };
  for (const kernels::Kernel& kernel : program.kernels) {
    for (const kernels::Binding& binding : kernel.bindings) {
      const Node* node = program.tensors[binding.tensor].node;
      expect(!binding.is_written || node == nullptr || node->op != Op::input, "kernels to leave the inputs alone");
    }
    const Node* anchor = program.steps[kernel.step].group.anchor;
    const bool is_product = anchor != nullptr && (anchor->op == Op::matmul || anchor->op == Op::conv);
    if (is_product && std::ranges::any_of(anchor->inputs, is_fixed)) weight_flops = weight_flops + kernel.flops;
  }
}

double Variant::distance_to(std::span<const int64_t> symbols) const {
  const auto octaves = [](int64_t flops) { return std::log2(static_cast<double>(flops) + 1); };
  return std::abs(octaves(weight_flops.evaluate(symbols)) - octaves(weight_flops.hint()));
}

}  // namespace weft::runtime
