#include "runtime/collector.h"

#include "base/math.h"
#include "runtime/state/cache.h"

namespace weft::runtime {

ir::HostTensor Collector::collect_on_host(ir::DType dtype, ir::Extents shape,
                                          const std::vector<BufferRange>& segments) {
  ir::HostTensor data = ir::HostTensor::uninitialized(dtype, std::move(shape));
  for_each_segment(segments, data.words().size(), [&](const BufferRange& range, uint64_t start) {
    reads_.push_back({range, data.words().data() + start});
  });
  return data;
}

Tensor Collector::collect(ir::DType dtype, ir::Extents shape, const std::vector<BufferRange>& segments,
                          Destination destination) {
  const uint64_t size = round_up(ir::byte_size(dtype, ir::element_count(shape)), 4);
  if (!is_on_gpu(destination) && allocate_outer_ != nullptr && size >= OuterBlock::kLeastBytes) {
    Tensor tensor(dtype, std::move(shape), nullptr);
    tensor.outer = allocate_outer_(tensor.byte_size());
    for_each_segment(segments, size, [&](const BufferRange& range, uint64_t start) {
      reads_.push_back({range, nullptr, tensor.outer.get(), start});
    });
    return tensor;
  }
  if (!is_on_gpu(destination)) return collect_on_host(dtype, std::move(shape), segments);
  Tensor tensor(dtype, std::move(shape), resources_.allocate_result(size));
  for_each_segment(segments, size, [&](const BufferRange& range, uint64_t start) {
    copies_.push_back({range, tensor.gpu->id(), start});
  });
  return tensor;
}

Tensor Collector::collect_cache(Tensor cache, const Tensor* past, Destination destination) {
  if (destination != Destination::host) return cache;
  cache.mirror = past != nullptr ? past->mirror : 0;
  ir::Extents shape = cache.shape;
  const int64_t known = cache.mirror != 0 ? past->shape.end()[-2] : 0;
  shape.end()[-2] -= known;
  const std::vector<BufferRange> ranges = cache.cache->ranges(cache, known);
  (cache.mirror != 0 ? cache.new_entries : cache.host) = collect_on_host(cache.dtype, shape, ranges);
  return cache;
}

Task<> Collector::finish(std::span<const Dispatch> dispatches, const Replay* replay) {
  size_t next = 0;
  do {
    std::vector<BufferRange> ranges;
    uint64_t size = 0;
    for (; next < reads_.size() && size + reads_[next].from.size <= resources_.target().limits.max_buffer_size;
         ++next) {
      ranges.push_back({0, size, reads_[next].from.size});
      size = round_up(size + reads_[next].from.size, 8);
    }
    for (size_t i = 0; i < ranges.size(); ++i) {
      ranges[i].buffer = resources_.readback(size).id();
      copies_.push_back({reads_[next - ranges.size() + i].from, ranges[i].buffer, ranges[i].offset});
    }
    if (!dispatches.empty() || !copies_.empty()) resources_.device().submit(std::exchange(dispatches, {}), copies_);
    copies_.clear();
    if (ranges.empty()) continue;
    if (replay != nullptr) announce(*std::exchange(replay, nullptr));
    if (const Meanwhile work = std::exchange(meanwhile_, nullptr)) co_await work();
    co_await deliver(std::span(reads_).subspan(next - ranges.size(), ranges.size()), ranges);
  } while (next < reads_.size());
}

Task<> Collector::deliver(std::span<const Read> reads, std::span<const BufferRange> staged) {
  std::vector<BufferRange> ranges;
  std::vector<std::byte*> destinations;
  for (size_t i = 0; i < reads.size(); ++i) {
    if (reads[i].to == nullptr) {
      co_await reads[i].block->read_from(staged[i], reads[i].block_offset);
    } else {
      ranges.push_back(staged[i]);
      destinations.push_back(reads[i].to);
    }
  }
  if (!ranges.empty()) co_await resources_.device().read(ranges, destinations);
}

void Collector::announce(const Replay& replay) const {
  const std::span<const Dispatch> expected = replay.expected_dispatches();
  if (expected.empty()) return;
  for (size_t start = 0; const size_t end : replay.launches().submission_ends) {
    if (end > start) resources_.device().expect_submission(expected.subspan(start, end - start));
    start = end;
  }
}

}  // namespace weft::runtime
