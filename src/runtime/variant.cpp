#include "runtime/variant.h"

#include "passes/passes.h"

namespace weft::runtime {
namespace {

using namespace ir;

std::shared_ptr<const ops::Provenance> provenance_of(const Node& node) {
  const auto names = [](const std::vector<Dim>& sizes) {
    std::vector<std::string> found;
    for (const Dim& size : sizes) found.push_back(size.is_constant() ? "" : to_string(size));
    return found;
  };
  const bool is_known = node.op == Op::constant || node.op == Op::sizes;
  return std::make_shared<ops::Provenance>(
      ops::Provenance{names(node.shape), is_known ? std::optional(names(node.offsets)) : std::nullopt});
}

std::vector<Shape> argument_shapes(const ops::Signature& signature) {
  std::vector<Shape> shapes;
  for (const Bundle<ops::Signature::Slot>& argument : signature.arguments) {
    for (const ops::Signature::Slot& slot : argument.items) shapes.push_back(slot.shape);
  }
  return shapes;
}

}  // namespace

Variant::Variant(ops::LoweredStage lowered, const Target& target, passes::WeightLayouts& layouts,
                 const SessionOptions& options, const std::optional<plan::Budget>& budget)
    : stage(std::move(lowered)) {
  Nodes nodes;
  for (const Bundle<Value>& result : stage.results) {
    for (const Value& value : result.items) nodes.push_back(value.node());
  }
  if (stage.checks.report()) nodes.push_back(stage.checks.report().node());
  nodes = passes::optimize(std::move(nodes), target, layouts);
  // What is folded takes memory for good.
  if (options.fuse && !budget) nodes = layouts.folded().fold(nodes);
  const plan::CompileOptions how{options.fuse, options.zero_kernel, argument_shapes(stage.signature),
                                 !stage.ends_model};
  plan::Compiled compiled =
      budget ? plan::compile_within(*budget, nodes, target, how) : plan::compile(nodes, target, how);
  graph = std::move(compiled.graph);
  roots = std::move(compiled.roots);
  program = std::move(compiled.program);
  outputs = std::move(compiled.outputs);

  auto next = compiled.results.begin();
  for (const Bundle<Value>& result : stage.results) {
    results.push_back(result.map([&](const Value& /*before_passes*/) {
      const Node* node = *next++;
      return Result{node, plan::needs_gpu(node) ? std::optional(program.stored.at(node)) : std::nullopt,
                    provenance_of(*node)};
    }));
  }
  if (stage.checks.report() && options.refuses_bad_indices) {
    expect(plan::needs_gpu(*next), "the host to make the checks that it can");
    index_report = program.stored.at(*next);
  }
  stage.signature.guards = stage.symbols->guards();
}

}  // namespace weft::runtime
