#pragma once

#include <functional>

#include "runtime/replay.h"

namespace weft::runtime {

// Where a result is wanted. One that is at hand already may be left where it is, unless it is wanted on the host.
enum class Destination : uint8_t {
  nowhere,
  gpu,
  next_run,  // On the GPU too. Kernels write it to a buffer of its own, where those of the next run read it.
  host,
};

inline bool is_on_gpu(Destination place) { return place == Destination::gpu || place == Destination::next_run; }

// Work for the host while the GPU is busy.
using Meanwhile = std::function<Task<>()>;

// Collects the copies that take a stage's results out of the arenas.
class Collector {
 public:
  Collector(Resources& resources, OuterAllocator allocate_outer, Meanwhile& meanwhile)
      : resources_(resources), allocate_outer_(allocate_outer), meanwhile_(meanwhile) {}

  // Whether `finish` will wait for the GPU.
  bool has_reads() const { return !reads_.empty(); }
  ir::HostTensor collect_on_host(ir::DType dtype, ir::Extents shape, const std::vector<BufferRange>& segments);
  Tensor collect(ir::DType dtype, ir::Extents shape, const std::vector<BufferRange>& segments, Destination destination);
  // A cache stays on the GPU in any case, so that it need not be uploaded when it is fed. `past` is null unless
  // the cache starts with all of it.
  Tensor collect_cache(Tensor cache, const Tensor* past, Destination destination);
  // Submits the last dispatches with the copies. Results that exceed one buffer come back in several rounds.
  // What `replay` expects of its next run is announced to the device if there is a wait to fill. It may be null.
  Task<> finish(std::span<const Dispatch> dispatches, const Replay* replay);

 private:
  struct Read {
    BufferRange from;
    std::byte* to;  // Null for an outer block.
    OuterBlock* block = nullptr;
    uint64_t block_offset = 0;
  };

  Task<> deliver(std::span<const Read> reads, std::span<const BufferRange> staged);
  void announce(const Replay& replay) const;

  Resources& resources_;
  OuterAllocator allocate_outer_;
  Meanwhile& meanwhile_;  // The first wait takes it.
  std::vector<Copy> copies_;
  std::vector<Read> reads_;
};

}  // namespace weft::runtime
