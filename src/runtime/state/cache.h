#pragma once

#include "runtime/memory/resources.h"

namespace weft::runtime {

// The buffer behind one or more tensors that are prefixes of a growing state. passes/layout/caches.h has its layout.
class Cache {
 public:
  Cache(std::shared_ptr<Buffer> buffer, const Tensor& first);

  // A tensor of this shape that starts with `past`, if there is one. It extends the past's cache in place if no other
  // tensor owns the entries after it. Otherwise the past is copied, and the `copies` must be submitted before it is
  // read.
  static Tensor extend(const Tensor* past, ir::DType dtype, ir::Extents shape, Resources& resources,
                       std::vector<Copy>& copies);

  // Caches of more than this together move to larger buffers a few at a time.
  static constexpr uint64_t kMostBytesHeldTwice = 64U << 20U;

  struct Growth {
    const Tensor* past;
    int64_t length;
  };
  // Gives large caches the room for `extend` to work in place, and frees their old buffers as it goes.
  static Task<> make_room(std::vector<Growth> growing, Resources& resources);

  // Where entries `first` to `first + count` of each matrix lie.
  std::vector<BufferRange> ranges(int64_t first, int64_t count) const;

 private:
  std::shared_ptr<Buffer> buffer_;
  uint64_t entry_bytes_;
  int64_t capacity_;
  int64_t owned_entries_;  // The length of its longest tensor.
};

inline int64_t length_of(const Tensor& cache) { return cache.shape.end()[-2]; }

// Where a tensor's bytes lie on the GPU, in order.
std::vector<BufferRange> ranges_of(const Tensor& tensor);

// Writes a tensor from the host to the ranges, or lists the copies that would take it there from its buffer.
void transfer(Device& device, const Tensor& tensor, const std::vector<BufferRange>& to, std::vector<Copy>& copies);

// The tensor in a buffer of its own, without gaps.
Tensor densely(const Tensor& tensor);

}  // namespace weft::runtime
