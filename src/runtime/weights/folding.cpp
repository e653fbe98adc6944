#include "runtime/weights/folding.h"

#include "plan/memory.h"

namespace weft::runtime {

void submit_program(const kernels::Program& program, std::span<const int64_t> symbols,
                    const std::vector<std::vector<BufferRange>>& segments, Resources& resources, int repeats) {
  const plan::Launches plan =
      plan::plan_launches(program, symbols, resources.target().limits, resources.device().pace().submission_limit());
  const auto block = std::as_bytes(std::span(plan.uniforms));
  const auto uniforms = resources.allocate(block.size(), BufferUsage::uniform, Purpose::staging);
  resources.device().write(uniforms->id(), 0, block);

  std::vector<BindGroup> bind_groups;
  for (const size_t end : plan.submission_ends) {
    std::vector<Dispatch> dispatches;
    for (const plan::Launch& launch : std::span(plan.launches).first(end).subspan(bind_groups.size())) {
      const kernels::Kernel& kernel = program.kernels[launch.kernel];
      const std::shared_ptr<Pipeline> pipeline = resources.pipeline(kernel);
      std::vector<BufferRange> tensors;
      for (const kernels::Binding& binding : kernel.bindings)
        tensors.push_back(segments[binding.tensor][binding.segment]);
      bind_groups.push_back(resources.bind(*pipeline, std::move(tensors), *uniforms, launch));
      dispatches.push_back({pipeline->id(), bind_groups.back().id(), launch.workgroups});
    }
    std::vector<Dispatch> repeated;
    for (int i = 0; i < repeats; ++i) repeated.insert(repeated.end(), dispatches.begin(), dispatches.end());
    resources.device().submit(repeated, {});
  }
}

Task<std::vector<Segments>> compute_weights(const compiler::Compiled& compiled, const Weights& weights,
                                            Resources& resources) {
  const kernels::Program& program = compiled.program;
  const ir::Limits& limits = resources.target().limits;
  std::vector<std::shared_ptr<Pipeline>> pipelines;
  for (const kernels::Kernel& kernel : program.kernels) pipelines.push_back(resources.pipeline(kernel));

  const std::vector<uint64_t> bytes = plan::tensor_bytes(program, {});
  const plan::MemoryLayout layout = plan::lay_out(program, compiled.outputs, bytes, {}, limits);
  Buffers arenas;
  for (const uint64_t size : layout.arena_sizes)
    arenas.push_back(resources.allocate(size, BufferUsage::storage, Purpose::staging));
  const Resources::Constants constants = resources.constants(program);
  std::vector<std::vector<BufferRange>> segments;
  for (const kernels::Storage& tensor : program.tensors) {
    const std::vector<plan::Place>& places = layout.places[segments.size()];
    std::vector<BufferRange>& ranges = segments.emplace_back();
    for (const plan::Place& place : places) ranges.push_back({arenas[place.arena]->id(), place.offset, place.size});
    if (tensor.node == nullptr) continue;
    if (tensor.node->op == ir::Op::weight) ranges = weights.segments(tensor.node->slot()).ranges;
    if (tensor.node->op == ir::Op::constant)
      ranges = constants.at(static_cast<kernels::TensorId>(segments.size() - 1))->ranges;
  }

  std::vector<Segments> results;
  std::vector<Copy> copies;
  for (const kernels::TensorId output : compiled.outputs) {
    const Segments& kept = results.emplace_back(resources.allocate_segments(bytes[output], Purpose::weights));
    for (size_t i = 0; i < kept.ranges.size(); ++i) copies.push_back({segments[output][i], kept.ranges[i].buffer, 0});
  }
  co_await resources.settle();
  submit_program(program, {}, segments, resources);
  resources.device().submit({}, copies);
  co_return results;
}

}  // namespace weft::runtime
