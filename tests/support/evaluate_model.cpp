#include "support/evaluate_model.h"

#include "ir/evaluate.h"
#include "onnx/memory_files.h"
#include "ops/lowering/lower.h"

namespace weft::test {

std::vector<ir::HostTensor> evaluate_model(std::vector<std::byte> bytes, const std::vector<ir::HostTensor>& inputs) {
  onnx::MemoryFiles files(std::move(bytes));
  const onnx::Model model = onnx::read_model(files).wait();
  std::vector<ir::HostTensor> weights;
  for (const onnx::Weight& weight : model.weights) {
    const std::span<std::byte> data = weights.emplace_back(weight.dtype, weight.shape).bytes();
    files.read({0, weight.offset, data.size()}, data.data()).wait();
  }

  std::vector<ops::Provenance> provenances(inputs.size());
  ops::Arguments arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const onnx::Dimension& dim : model.graph.inputs.at(i).shape.value()) provenances[i].dims.push_back(dim.name);
    arguments.emplace_back(ops::Argument{inputs[i].dtype(), &inputs[i].shape(), &inputs[i], &provenances[i]});
  }
  const ops::LoweredStage stage = ops::lower(model, ops::entry_stage(model.graph), arguments).wait();
  if (stage.interruption) unsupported("the plan breaks, so it needs a session");
  ir::Nodes roots;
  for (const auto& result : stage.results) {
    for (const ir::Value& value : result.items) roots.push_back(value.node());
  }
  return ir::evaluate(roots, {stage.symbols->hints(), inputs, weights});
}

}  // namespace weft::test
