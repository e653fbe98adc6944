#pragma once

#include "runtime/memory/resources.h"

namespace weft::runtime {

// The buffer behind one or more tensors that are prefixes of a growing state. passes/layout/caches.h has its layout.
class Cache {
 public:
  // A number of entries for each position of a cache's first axis.
  using Lengths = std::vector<int64_t>;

  // What a run makes of a cache.
  struct Step {
    const Tensor* past;  // May be null.
    ir::DType dtype;
    ir::Extents shape;
    Lengths kept, filled;  // The new entries lie in between.
    bool reads_zeros;      // Whether kernels read the zeros after them.
  };

  // `first` has no zeros.
  Cache(std::shared_ptr<Buffer> buffer, const Tensor& first);

  // The tensor that the step will fill. It extends the past's cache in place if no other tensor owns the entries after
  // those kept. Otherwise they are copied, and the `copies` must be submitted before it is read.
  static Tensor extend(const Step& step, Resources& resources, std::vector<Copy>& copies);

  // Caches of more than this together move to larger buffers a few at a time.
  static constexpr uint64_t kMostBytesHeldTwice = 64U << 20U;

  // Gives large caches the room for `extend` to work in place, and frees their old buffers as it goes.
  static Task<> make_room(std::span<const Step> steps, Resources& resources);

  // Where the entries of one of its tensors lie, in order, from entry `first` of each matrix on.
  std::vector<BufferRange> ranges(const Tensor& tensor, int64_t first = 0);

 private:
  // An empty one that suits the step.
  Cache(const Step& step, Resources& resources);

  bool can_extend(const Step& step) const;
  void take_kept(const Step& step, std::vector<Copy>& copies) const;

  std::shared_ptr<Buffer> buffer_;
  std::unique_ptr<Buffer> zeros_;  // For copies of a tensor that has some.
  uint64_t entry_bytes_;
  int64_t capacity_;
  Lengths owned_;          // By its longest tensor.
  bool is_clean_ = false;  // Whether the buffer has zeros after those.
};

inline int64_t length_of(const Tensor& cache) { return cache.shape.end()[-2]; }

// The cache with zeros after its entries, up to this length.
Tensor padded(Tensor cache, int64_t length);

// Where a tensor's bytes lie on the GPU, in order.
std::vector<BufferRange> ranges_of(const Tensor& tensor);

// Writes a tensor from the host to the ranges, or lists the copies that would take it there from its buffer. Some
// ranges may be kSkipped.
void transfer(Device& device, const Tensor& tensor, const std::vector<BufferRange>& to, std::vector<Copy>& copies);

// The tensor in a buffer of its own, without gaps.
Tensor densely(const Tensor& tensor);

}  // namespace weft::runtime
