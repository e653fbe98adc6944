#pragma once

#include "runtime/resources.h"

// KV caches on the GPU; passes/caches.h has their layout. A run extends its past in place if no other tensor owns the
// entries after it, which leaves the past valid as a prefix. Otherwise the past is copied first.
namespace weft::runtime {

// Where entries `first` to `first + count` of each of a cache's matrices lie.
std::vector<BufferRange> entry_ranges(const Tensor& cache, int64_t first, int64_t count);

// A cache of this shape that starts with `past`, if there is one. The `copies` must be submitted before it is read.
Tensor extend_cache(const Tensor* past, ir::DType dtype, ir::Extents shape, Resources& resources,
                    std::vector<Copy>& copies);

// Where a tensor's bytes lie on the GPU, in order.
std::vector<BufferRange> ranges_of(const Tensor& tensor);
// Writes a tensor from the host to the ranges, or lists the copies that would take it there from its buffer.
void transfer(Device& device, const Tensor& tensor, const std::vector<BufferRange>& to, std::vector<Copy>& copies);
// The tensor in a buffer of its own, without gaps.
Tensor densely(const Tensor& tensor);

}  // namespace weft::runtime
