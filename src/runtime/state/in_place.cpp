#include "runtime/state/in_place.h"

#include "base/math.h"

namespace weft::runtime {

Replay::Attachments buffers_for_next_run(const Replay& replay, std::span<const Destination> destinations,
                                         Resources& resources) {
  const Variant& variant = replay.variant();
  Replay::Attachments buffers;
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i] != Destination::next_run || variant.results[i].kind != ir::BundleKind::tensor) continue;
    const std::optional<kernels::TensorId> id = variant.results[i].tensor().tensor;
    if (!id || !replay.can_attach(*id) || buffers.contains(*id)) continue;
    const kernels::Storage& tensor = variant.program.tensors[*id];
    if (tensor.node->op == ir::Op::input) continue;
    buffers[*id] =
        resources.allocate_result(ir::byte_size(tensor.dtype, tensor.size().evaluate(replay.symbols())), i + 1);
  }
  return buffers;
}

bool is_read_in_place(Replay& replay, kernels::TensorId input, const Tensor& fed) {
  constexpr uint64_t kLeastBytes = 64U << 10U;
  if (!fed.gpu || fed.cache || !replay.can_attach(input)) return false;
  const uint64_t bytes = round_up(fed.byte_size(), kSizeUnit);
  if (fed.gpu->size() < bytes) return false;
  return fed.gpu->ring != 0 || (bytes >= kLeastBytes && replay.note_feed(input, *fed.gpu));
}

}  // namespace weft::runtime
