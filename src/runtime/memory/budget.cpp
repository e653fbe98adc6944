#include "runtime/memory/budget.h"

#include "base/math.h"

namespace weft::runtime {

uint64_t needed_bytes(const kernels::Program& program, const std::vector<kernels::TensorId>& outputs,
                      std::span<const int64_t> symbols, uint64_t arena_bytes, const Weights& weights,
                      Resources& resources) {
  const ir::Limits& limits = resources.target().limits;
  const std::vector<uint64_t> bytes = plan::tensor_bytes(program, symbols);
  uint64_t held = resources.stats().weight_bytes + resources.staging_bytes() + weights.missing_bytes(program);
  for (const kernels::Storage& tensor : program.tensors) {
    if (tensor.node != nullptr && tensor.node->op == ir::Op::constant)
      held += resources.missing_bytes(tensor.node->data());
  }
  held += plan::plan_launches(program, symbols, limits, plan::kFirstSubmissionCost).uniforms.size() * 4;
  uint64_t returned = 0;
  for (const kernels::TensorId output : outputs) returned += program.tensors[output].is_cache ? 0 : bytes[output];
  const uint64_t readback = std::min(plan::with_room_to_grow(returned), limits.max_buffer_size);
  const uint64_t running = arena_bytes + readback - std::min(readback, resources.readback_bytes());
  return held + std::max(running, weights.staging_bytes(program));
}

void refuse_budget(uint64_t needed, uint64_t budget) {
  unsupported(
      "the model does not fit a memory budget of {}, however it is chunked; raise the budget to at least {} bytes ({}) "
      "or use smaller inputs",
      format_bytes(budget), needed, format_bytes(needed));
}

}  // namespace weft::runtime
