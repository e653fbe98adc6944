#include "runtime/replay.h"

#include <algorithm>

namespace weft::runtime {

Replay::Replay(Variant variant, Resources& resources, Weights& weights, const Buffers& arenas)
    : variant_(std::move(variant)), resources_(resources), weights_(weights), arenas_(arenas) {
  const kernels::Program& program = variant_.program;
  for (const kernels::Kernel& kernel : program.kernels) pipelines_.push_back(resources.pipeline(kernel));
  for (kernels::TensorId id = 0; id < program.tensors.size(); ++id) {
    const ir::Node* node = program.tensors[id].node;
    if (node != nullptr && node->op == ir::Op::constant) constants_[id] = resources.constant(node->data);
  }
}

void Replay::resize(std::vector<int64_t> symbols) {
  const ir::Limits& limits = resources_.target().limits;
  if (const std::vector<uint64_t> bytes = plan::tensor_bytes(variant_.program, symbols); !layout_.holds(bytes)) {
    layout_ = plan::lay_out(variant_.program, variant_.outputs, bytes, layout_, limits);
    unbind();
  }
  plan::Launches launches = plan::plan_launches(variant_.program, symbols, limits);
  const auto same_kernel = [](const plan::Launch& a, const plan::Launch& b) { return a.kernel == b.kernel; };
  if (!std::equal(launches.launches.begin(), launches.launches.end(), launches_.launches.begin(),
                  launches_.launches.end(), same_kernel))
    unbind();
  launches_ = std::move(launches);
  symbols_ = std::move(symbols);

  for (size_t i = 0; i < dispatches_.size(); ++i) dispatches_[i].workgroups = launches_.launches[i].workgroups;
  const auto bytes = std::as_bytes(std::span(launches_.uniforms));
  if (bytes.empty()) return;
  if (!uniforms_ || uniforms_->size() < bytes.size())
    uniforms_ = resources_.allocate(bytes.size(), BufferUsage::uniform, Purpose::staging);
  resources_.device().write(uniforms_->id(), 0, bytes);
}

void Replay::unbind() {
  is_bound_ = false;
  bind_groups_.clear();
  dispatches_.clear();
}

void Replay::bind() {
  unbind();
  for (const plan::Launch& launch : launches_.launches) {
    std::vector<BufferRange> tensors;
    for (const kernels::Binding& binding : variant_.program.kernels[launch.kernel].bindings)
      tensors.push_back(segments(binding.tensor).at(binding.segment));
    const Pipeline& pipeline = *pipelines_[launch.kernel];
    bind_groups_.push_back(resources_.bind(pipeline, std::move(tensors), *uniforms_, launch));
    dispatches_.push_back({pipeline.id(), bind_groups_.back().id(), launch.workgroups});
  }
  is_bound_ = true;
}

std::vector<BufferRange> Replay::segments(kernels::TensorId tensor) const {
  const ir::Node* node = variant_.program.tensors[tensor].node;
  if (node != nullptr && node->op == ir::Op::weight) return ranges_of(weights_.buffers(node->slot));
  if (node != nullptr && node->op == ir::Op::constant) return ranges_of(*constants_.at(tensor));
  std::vector<BufferRange> ranges;
  for (const plan::Place& place : layout_.places[tensor])
    ranges.push_back({arenas_[place.arena]->id(), place.offset, place.size});
  return ranges;
}

}  // namespace weft::runtime
