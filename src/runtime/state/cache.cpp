#include "runtime/state/cache.h"

#include "base/math.h"
#include "passes/layout/caches.h"

namespace weft::runtime {
namespace {

int64_t capacity_of(const Tensor& cache) { return round_up(length_of(cache), passes::kCacheStep); }

}  // namespace

Cache::Cache(std::shared_ptr<Buffer> buffer, const Tensor& first)
    : buffer_(std::move(buffer)),
      entry_bytes_(ir::byte_size(first.dtype, first.shape.back())),
      capacity_(capacity_of(first)),
      owned_entries_(length_of(first)) {}

std::vector<BufferRange> Cache::ranges(int64_t first, int64_t count) const {
  std::vector<BufferRange> found(buffer_->size() / entry_bytes_ / capacity_);
  for (size_t matrix = 0; matrix < found.size(); ++matrix)
    found[matrix] = {buffer_->id(), (matrix * capacity_ + first) * entry_bytes_, count * entry_bytes_};
  return found;
}

Tensor Cache::extend(const Tensor* past, ir::DType dtype, ir::Extents shape, Resources& resources,
                     std::vector<Copy>& copies) {
  Tensor present(dtype, std::move(shape), nullptr);
  const Cache* old = past != nullptr ? past->cache.get() : nullptr;
  if (old != nullptr && old->owned_entries_ == length_of(*past) && old->capacity_ == capacity_of(present)) {
    present.cache = past->cache;
    present.cache->owned_entries_ = length_of(present);
  } else {
    const uint64_t size = present.byte_size() / length_of(present) * capacity_of(present);
    present.cache = std::make_shared<Cache>(resources.allocate_cache(size), present);
    if (past != nullptr) transfer(resources.device(), *past, present.cache->ranges(0, length_of(*past)), copies);
  }
  present.gpu = present.cache->buffer_;
  return present;
}

Task<> Cache::make_room(std::vector<Growth> growing, Resources& resources) {
  std::erase_if(growing, [](const Growth& growth) {
    const Cache* cache = growth.past->cache.get();
    return cache == nullptr || cache->owned_entries_ != length_of(*growth.past) || cache->capacity_ >= growth.length;
  });
  uint64_t bytes = 0;
  for (const Growth& growth : growing) bytes += growth.past->gpu->size();
  if (bytes <= kMostBytesHeldTwice) co_return;

  for (auto next = growing.begin(); next != growing.end();) {
    std::vector<std::pair<Cache*, Cache>> moved;
    std::vector<Copy> copies;
    for (bytes = 0; next != growing.end() && bytes < kMostBytesHeldTwice; ++next) {
      Cache larger = *next->past->cache;
      const uint64_t bytes_each = larger.buffer_->size() / larger.capacity_;
      larger.capacity_ = round_up(next->length, passes::kCacheStep);
      larger.buffer_ = resources.allocate_cache(bytes_each * larger.capacity_);
      BufferPool::withdraw(larger.buffer_);
      transfer(resources.device(), *next->past, larger.ranges(0, larger.owned_entries_), copies);
      bytes += larger.buffer_->size();
      moved.emplace_back(next->past->cache.get(), std::move(larger));
    }
    resources.device().submit({}, copies);
    // The entries stay where they were unless the device has accepted the new buffers.
    co_await resources.device().finish();
    for (auto& [cache, larger] : moved) {
      cache->buffer_->swap_memory(*larger.buffer_);
      cache->capacity_ = larger.capacity_;
    }
  }
}

Tensor densely(const Tensor& tensor) {
  if (!tensor.cache) return tensor;
  const std::shared_ptr<Device>& device = tensor.gpu->device();
  const Buffers buffer = {std::make_shared<Buffer>(device, tensor.byte_size(), BufferUsage::storage)};
  std::vector<Copy> copies;
  transfer(*device, tensor, ranges_of(buffer), copies);
  device->submit({}, copies);
  return {tensor.dtype, tensor.shape, buffer[0]};
}

std::vector<BufferRange> ranges_of(const Tensor& tensor) {
  if (tensor.cache) return tensor.cache->ranges(0, length_of(tensor));
  return {{tensor.gpu->id(), 0, round_up(tensor.byte_size(), 4)}};
}

void transfer(Device& device, const Tensor& tensor, const std::vector<BufferRange>& to, std::vector<Copy>& copies) {
  if (tensor.outer) {
    return for_each_segment(to, round_up(tensor.byte_size(), 4),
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
