#pragma once

#include <mutex>

#include "runtime/tensor.h"

namespace weft::native {

// Held by whoever uses a device. Tensors may be read and dropped on any thread, and those on the GPU then use it too.
using DeviceMutex = std::shared_ptr<std::recursive_mutex>;

// The elements of a tensor of the C++ API. A KV cache stays on the GPU until they are asked for. From then on the
// caller may change them, so only the host's copy counts.
class LazyTensor {
 public:
  explicit LazyTensor(ir::HostTensor data) : dtype_(data.dtype()), shape_(data.shape()), tensor_(std::move(data)) {}
  LazyTensor(runtime::Tensor result, DeviceMutex mutex);
  LazyTensor(const LazyTensor&) = delete;
  LazyTensor& operator=(const LazyTensor&) = delete;
  ~LazyTensor();

  ir::DType dtype() const { return dtype_; }
  const ir::Extents& shape() const { return shape_; }
  std::span<std::byte> bytes() const;
  // As an input for the device that `mutex` guards.
  runtime::Tensor feed(const DeviceMutex& mutex) const;

 private:
  std::unique_lock<std::recursive_mutex> lock() const;

  ir::DType dtype_;
  ir::Extents shape_;
  mutable runtime::Tensor tensor_;
  DeviceMutex mutex_;  // Null if the tensor never was on the GPU.
};

}  // namespace weft::native
