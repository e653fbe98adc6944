#include "runtime/cache.h"

#include "base/math.h"
#include "passes/caches.h"

namespace weft::runtime {
namespace {

int64_t length_of(const Tensor& cache) { return cache.shape.end()[-2]; }
int64_t capacity_of(const Tensor& cache) { return round_up(length_of(cache), passes::kCacheStep); }

}  // namespace

std::vector<BufferRange> entry_ranges(const Tensor& cache, int64_t first, int64_t count) {
  const uint64_t entry = ir::byte_size(cache.dtype, cache.shape.back());
  std::vector<BufferRange> ranges(cache.byte_size() / entry / length_of(cache));
  for (size_t matrix = 0; matrix < ranges.size(); ++matrix)
    ranges[matrix] = {cache.gpu->id(), (matrix * capacity_of(cache) + first) * entry, count * entry};
  return ranges;
}

Tensor extend_cache(const Tensor* past, ir::DType dtype, ir::Extents shape, Resources& resources,
                    std::vector<Copy>& copies) {
  Tensor present(dtype, std::move(shape), nullptr);
  if (past != nullptr && past->owned_entries && *past->owned_entries == length_of(*past) &&
      capacity_of(*past) == capacity_of(present)) {
    present.gpu = past->gpu;
    present.owned_entries = past->owned_entries;
    *present.owned_entries = length_of(present);
    return present;
  }
  present.gpu = resources.allocate_cache(present.byte_size() / length_of(present) * capacity_of(present));
  present.owned_entries = std::make_shared<int64_t>(length_of(present));
  if (past != nullptr) transfer(resources.device(), *past, entry_ranges(present, 0, length_of(*past)), copies);
  return present;
}

Tensor densely(const Tensor& tensor) {
  if (!tensor.owned_entries) return tensor;
  const std::shared_ptr<Device>& device = tensor.gpu->device();
  const Buffers buffer = {std::make_shared<Buffer>(device, tensor.byte_size(), BufferUsage::storage)};
  std::vector<Copy> copies;
  transfer(*device, tensor, ranges_of(buffer), copies);
  device->submit({}, copies);
  return {tensor.dtype, tensor.shape, buffer[0]};
}

std::vector<BufferRange> ranges_of(const Tensor& tensor) {
  if (tensor.owned_entries) return entry_ranges(tensor, 0, length_of(tensor));
  return {{tensor.gpu->id(), 0, round_up(tensor.byte_size(), 4)}};
}

void transfer(Device& device, const Tensor& tensor, const std::vector<BufferRange>& to, std::vector<Copy>& copies) {
  if (tensor.outer) {
    return for_each_part(to, round_up(tensor.byte_size(), 4),
                         [&](const BufferRange& range, uint64_t start) { tensor.outer->write_to(range, start); });
  }
  if (!tensor.gpu) return write_tensor(device, to, *tensor.host);
  auto next = to.begin();
  BufferRange room;
  for (BufferRange left : ranges_of(tensor)) {
    while (left.size > 0) {
      if (room.size == 0) room = *next++;
      const uint64_t size = std::min(left.size, room.size);
      copies.push_back({{left.buffer, left.offset, size}, room.buffer, room.offset});
      for (BufferRange* range : {&left, &room}) *range = {range->buffer, range->offset + size, range->size - size};
    }
  }
}

}  // namespace weft::runtime
