#pragma once

#include "kernels/program.h"

namespace weft::plan {

// Every device can bind a buffer from a multiple of this.
constexpr uint64_t kOffsetAlignment = 256;

struct Place {
  uint32_t arena = 0;
  uint64_t offset = 0, size = 0;
};

// Where a program's activations live. Weights, constants and caches have buffers of their own, and no places.
struct MemoryLayout {
  std::vector<uint64_t> capacities;        // The bytes that each tensor has room for.
  std::vector<std::vector<Place>> places;  // For each tensor, one for each segment.
  std::vector<uint64_t> arena_sizes;

  uint64_t bytes() const;  // Of all the arenas.
  bool holds(const std::vector<uint64_t>& tensor_bytes) const;
};

// The bytes of each tensor for the given symbols, rounded up to whole vectors.
std::vector<uint64_t> tensor_bytes(const kernels::Program& program, std::span<const int64_t> symbols);

// Reuses memory by lifetime. No dispatch may read and write one buffer, even at different offsets, so tensors are
// spread over a few arenas. Tensors of symbolic size get room to grow, and no less than in `previous`, so that a layout
// and its bind groups outlast many changes of length.
MemoryLayout lay_out(const kernels::Program& program, const std::vector<kernels::TensorId>& outputs,
                     const std::vector<uint64_t>& tensor_bytes, const MemoryLayout& previous, const ir::Limits& limits);

// The next of 4, 5, 6 and 7 times a power of two.
uint64_t with_room_to_grow(uint64_t bytes);

}  // namespace weft::plan
