#include "runtime/variant.h"

#include "passes/caches.h"
#include "passes/fuse_decoding.h"
#include "passes/passes.h"

namespace weft::runtime {
namespace {

using namespace ir;

bool needs_gpu(const Node* node) {
  return node->op != Op::input && node->op != Op::constant && node->op != Op::sizes && node->size() != 0;
}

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
                 const SessionOptions& options)
    : stage(std::move(lowered)) {
  Nodes nodes;
  for (const Bundle<Value>& result : stage.results) {
    for (const Value& value : result.items) nodes.push_back(value.node());
  }
  nodes = passes::optimize(std::move(nodes), target, layouts);
  std::copy_if(nodes.begin(), nodes.end(), std::back_inserter(roots), needs_gpu);
  const Nodes caches = passes::find_caches(roots, argument_shapes(stage.signature), target.limits);
  program = kernels::generate(
      passes::fuse_decoding(passes::fuse(roots, target, options.fuse), roots, caches, target.limits, options.fuse),
      roots, target, options.zero_kernel);

  auto next = nodes.begin();
  for (const Bundle<Value>& result : stage.results) {
    results.push_back(result.map([&](const Value& /*before_passes*/) {
      const Node* node = *next++;
      if (needs_gpu(node)) outputs.push_back(program.tensor_of(node, target.limits));
      return Result{node, needs_gpu(node) ? std::optional(outputs.back()) : std::nullopt, provenance_of(*node)};
    }));
  }
  stage.signature.guards = stage.symbols->guards();
}

}  // namespace weft::runtime
