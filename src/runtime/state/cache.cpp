#include "runtime/state/cache.h"

#include <numeric>

#include "base/math.h"
#include "passes/layout/caches.h"

namespace weft::runtime {
namespace {

int64_t capacity_for(const ir::Extents& shape) { return round_up(shape.end()[-2], passes::kCacheStep); }

Cache::Lengths filled_of(const Tensor& cache) {
  return cache.filled.empty() ? Cache::Lengths(cache.shape[0], length_of(cache)) : cache.filled;
}

// For each position of the first axis.
int64_t matrices_each(const ir::Extents& shape) {
  return std::accumulate(shape.begin() + 1, shape.end() - 2, int64_t{1}, std::multiplies());
}

}  // namespace

Cache::Cache(std::shared_ptr<Buffer> buffer, const Tensor& first)
    : buffer_(std::move(buffer)),
      entry_bytes_(ir::byte_size(first.dtype, first.shape.back())),
      capacity_(capacity_for(first.shape)),
      owned_(filled_of(first)) {}

Cache::Cache(const Step& step, Resources& resources)
    : entry_bytes_(ir::byte_size(step.dtype, step.shape.back())),
      capacity_(capacity_for(step.shape)),
      owned_(step.kept),
      is_clean_(step.reads_zeros) {
  buffer_ = resources.allocate_cache(step.shape[0] * matrices_each(step.shape) * capacity_ * entry_bytes_, is_clean_);
}

std::vector<BufferRange> Cache::ranges(const Tensor& tensor, int64_t first) {
  std::vector<BufferRange> found;
  for (uint64_t matrix = 0; const int64_t filled : filled_of(tensor)) {
    const uint64_t zeros = (length_of(tensor) - filled) * entry_bytes_;
    if (zeros > 0 && !zeros_)
      zeros_ = std::make_unique<Buffer>(buffer_->device(), length_of(tensor) * entry_bytes_, BufferUsage::storage);
    for (int64_t i = matrices_each(tensor.shape); i > 0; --i) {
      found.push_back({buffer_->id(), (matrix++ * capacity_ + first) * entry_bytes_, (filled - first) * entry_bytes_});
      for (uint64_t left = zeros; left > 0; left -= found.back().size)
        found.push_back({zeros_->id(), 0, std::min(left, zeros_->size())});
    }
  }
  return found;
}

bool Cache::can_extend(const Step& step) const {
  return owned_ == step.kept && filled_of(*step.past) == owned_ && (is_clean_ || !step.reads_zeros);
}

void Cache::take_kept(const Step& step, std::vector<Copy>& copies) const {
  if (step.past == nullptr) return;
  const int64_t held = length_of(*step.past);
  std::vector<BufferRange> places;
  for (uint64_t matrix = 0; const int64_t kept : step.kept) {
    for (int64_t i = matrices_each(step.shape); i > 0; --i) {
      places.push_back({buffer_->id(), matrix++ * capacity_ * entry_bytes_, std::min(kept, held) * entry_bytes_});
      if (kept < held) places.push_back({kSkipped, 0, (held - kept) * entry_bytes_});
    }
  }
  transfer(*buffer_->device(), *step.past, places, copies);
}

Tensor Cache::extend(const Step& step, Resources& resources, std::vector<Copy>& copies) {
  Tensor present(step.dtype, step.shape, nullptr);
  const Cache* old = step.past != nullptr ? step.past->cache.get() : nullptr;
  if (old != nullptr && old->can_extend(step) && old->capacity_ == capacity_for(step.shape)) {
    present.cache = step.past->cache;
  } else {
    present.cache = std::make_shared<Cache>(Cache(step, resources));
    present.cache->take_kept(step, copies);
  }
  present.cache->owned_ = step.filled;
  if (step.reads_zeros) present.filled = step.filled;
  present.gpu = present.cache->buffer_;
  return present;
}

Task<> Cache::make_room(std::span<const Step> steps, Resources& resources) {
  std::vector<const Step*> growing;
  uint64_t bytes = 0;
  for (const Step& step : steps) {
    const Cache* cache = step.past != nullptr ? step.past->cache.get() : nullptr;
    if (cache == nullptr || cache->capacity_ >= capacity_for(step.shape) || !cache->can_extend(step)) continue;
    growing.push_back(&step);
    bytes += cache->buffer_->size();
  }
  if (bytes <= kMostBytesHeldTwice) co_return;

  for (auto next = growing.begin(); next != growing.end();) {
    std::vector<std::pair<Cache*, Cache>> moved;
    std::vector<Copy> copies;
    for (bytes = 0; next != growing.end() && bytes < kMostBytesHeldTwice; ++next) {
      const Cache& larger = moved.emplace_back((*next)->past->cache.get(), Cache(**next, resources)).second;
      larger.buffer_->may_be_reused = false;
      larger.take_kept(**next, copies);
      bytes += larger.buffer_->size();
    }
    resources.device().submit({}, copies);
    // The entries stay where they were unless the device has accepted the new buffers.
    co_await resources.device().finish();
    for (auto& [cache, larger] : moved) {
      cache->buffer_->swap_memory(*larger.buffer_);
      cache->capacity_ = larger.capacity_;
      cache->is_clean_ = larger.is_clean_;
    }
  }
}

Tensor padded(Tensor cache, int64_t length) {
  if (length == length_of(cache)) return cache;
  cache.filled = filled_of(cache);
  cache.shape.end()[-2] = length;
  return cache;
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
  if (tensor.cache) return tensor.cache->ranges(tensor);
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
      if (size > 0 && room.buffer != kSkipped)
        copies.push_back({{left.buffer, left.offset, size}, room.buffer, room.offset});
      for (BufferRange* range : {&left, &room}) *range = {range->buffer, range->offset + size, range->size - size};
    }
  }
}

}  // namespace weft::runtime
