#include "plan/memory.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/math.h"

namespace weft::plan {
namespace {

using kernels::Binding;
using kernels::Program;
using kernels::Storage;
using kernels::TensorId;

constexpr uint64_t kVectorBytes = 16;
constexpr size_t kPreferredArenas = 8;

struct Lifetime {
  size_t first = SIZE_MAX, last = 0;  // Kernels.
  std::vector<TensorId> rivals;       // Tensors that may not share its arena.
};

bool is_activation(const Storage& tensor) {
  if (tensor.is_cache || tensor.within) return false;
  return tensor.node == nullptr || (tensor.node->op != ir::Op::weight && tensor.node->op != ir::Op::constant);
}

std::vector<Lifetime> find_lifetimes(const Program& program, const std::vector<TensorId>& outputs) {
  std::vector<Lifetime> lifetimes(program.tensors.size());
  for (size_t step = 0; step < program.kernels.size(); ++step) {
    for (const Binding& binding : program.kernels[step].bindings) {
      Lifetime& lifetime = lifetimes[binding.tensor];
      // What is read before it is written is an input, and arrives before the first kernel.
      if (lifetime.first == SIZE_MAX) lifetime.first = binding.is_written ? step : 0;
      lifetime.last = step;
      for (const Binding& other : program.kernels[step].bindings) {
        if (other.is_written != binding.is_written) lifetime.rivals.push_back(other.tensor);
      }
    }
  }
  for (const TensorId output : outputs) lifetimes[output].last = program.kernels.size();
  return lifetimes;
}

class Arena {
 public:
  uint64_t size() const { return size_; }

  // The lowest offset that is free for the whole lifetime.
  uint64_t find_room(const Lifetime& lifetime, uint64_t bytes) const {
    uint64_t offset = 0;
    for (const Block& block : blocks_) {
      if (block.offset >= offset + bytes) break;
      if (block.first <= lifetime.last && lifetime.first <= block.last)
        offset = std::max(offset, round_up(block.end, kOffsetAlignment));
    }
    return offset;
  }

  void take(const Lifetime& lifetime, uint64_t offset, uint64_t bytes) {
    const auto later = std::upper_bound(blocks_.begin(), blocks_.end(), offset,
                                        [](uint64_t at, const Block& block) { return at < block.offset; });
    blocks_.insert(later, {offset, offset + bytes, lifetime.first, lifetime.last});
    size_ = std::max(size_, offset + bytes);
  }

 private:
  struct Block {
    uint64_t offset, end;
    size_t first, last;
  };

  std::vector<Block> blocks_;  // By offset.
  uint64_t size_ = 0;
};

// The place that grows the arenas least. A new arena costs no more than the end of an old one, and has no rivals.
Place find_place(const std::vector<Arena>& arenas, const std::vector<bool>& is_taboo, const Lifetime& lifetime,
                 uint64_t bytes, uint64_t max_size) {
  Place best{static_cast<uint32_t>(arenas.size()), 0, bytes};
  uint64_t least_growth = arenas.size() < kPreferredArenas ? bytes : UINT64_MAX;
  for (uint32_t arena = 0; arena < arenas.size() && least_growth > 0; ++arena) {
    if (is_taboo[arena]) continue;
    const uint64_t offset = arenas[arena].find_room(lifetime, bytes);
    const uint64_t growth = std::max(offset + bytes, arenas[arena].size()) - arenas[arena].size();
    if (offset + bytes > max_size || growth >= least_growth) continue;
    best = {arena, offset, bytes};
    least_growth = growth;
  }
  return best;
}

// Variants and sessions share arenas by number, which wastes least if all order them alike.
void put_largest_arena_first(MemoryLayout& layout) {
  std::vector<uint32_t> order(layout.arena_sizes.size()), numbers(order.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t arena) { return layout.arena_sizes[arena]; });
  for (uint32_t number = 0; number < order.size(); ++number) numbers[order[number]] = number;
  for (std::vector<Place>& places : layout.places) {
    for (Place& place : places) place.arena = numbers[place.arena];
  }
  std::ranges::sort(layout.arena_sizes, std::greater());
}

}  // namespace

uint64_t with_room_to_grow(uint64_t bytes) {
  return round_up(bytes, std::max(std::bit_floor(bytes) / 4, kOffsetAlignment));
}

uint64_t MemoryLayout::bytes() const { return std::accumulate(arena_sizes.begin(), arena_sizes.end(), uint64_t{0}); }

bool MemoryLayout::holds(const std::vector<uint64_t>& tensor_bytes) const {
  return std::equal(tensor_bytes.begin(), tensor_bytes.end(), capacities.begin(), capacities.end(), std::less_equal());
}

std::vector<uint64_t> tensor_bytes(const Program& program, std::span<const int64_t> symbols) {
  std::vector<uint64_t> bytes;
  for (const Storage& tensor : program.tensors) {
    int64_t elements = 1;
    for (const ir::Dim& dim : tensor.shape) elements *= dim.evaluate(symbols);
    bytes.push_back(round_up(ir::byte_size(tensor.dtype, round_up(elements, 4)), kVectorBytes));
  }
  return bytes;
}

MemoryLayout lay_out(const Program& program, const std::vector<TensorId>& outputs,
                     const std::vector<uint64_t>& tensor_bytes, const MemoryLayout& previous,
                     const ir::Limits& limits) {
  const uint64_t segment_bytes = ir::segment_bytes(limits);
  MemoryLayout layout{tensor_bytes, std::vector<std::vector<Place>>(program.tensors.size()), {}};
  std::vector<TensorId> largest_first;
  for (TensorId id = 0; id < program.tensors.size(); ++id) {
    const Storage& tensor = program.tensors[id];
    if (!is_activation(tensor)) continue;
    largest_first.push_back(id);
    if (tensor.size().is_constant()) continue;
    const uint64_t earlier = previous.capacities.empty() ? 0 : previous.capacities[id];
    layout.capacities[id] =
        std::max(earlier, std::min(with_room_to_grow(tensor_bytes[id]), tensor.segments * segment_bytes));
  }
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](TensorId a, TensorId b) { return layout.capacities[a] > layout.capacities[b]; });

  const std::vector<Lifetime> lifetimes = find_lifetimes(program, outputs);
  std::vector<Arena> arenas;
  for (const TensorId id : largest_first) {
    for (uint64_t start = 0; start < layout.capacities[id]; start += segment_bytes) {
      std::vector<bool> is_taboo(arenas.size());
      for (const TensorId rival : lifetimes[id].rivals) {
        for (const Place& place : layout.places[rival]) is_taboo[place.arena] = true;
      }
      const uint64_t bytes = std::min(segment_bytes, layout.capacities[id] - start);
      const Place place =
          find_place(arenas, is_taboo, lifetimes[id], bytes, std::min(limits.max_buffer_size, 2 * segment_bytes));
      if (place.arena == arenas.size()) arenas.emplace_back();
      arenas[place.arena].take(lifetimes[id], place.offset, bytes);
      layout.places[id].push_back(place);
    }
  }
  for (const Arena& arena : arenas) layout.arena_sizes.push_back(arena.size());
  put_largest_arena_first(layout);
  return layout;
}

}  // namespace weft::plan
