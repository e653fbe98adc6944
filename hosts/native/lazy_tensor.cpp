#include "native/lazy_tensor.h"

namespace weft::native {

LazyTensor::LazyTensor(runtime::Tensor result, DeviceMutex mutex)
    : dtype_(result.dtype), shape_(result.shape), tensor_(std::move(result)) {
  if (tensor_.host) tensor_ = runtime::Tensor(*tensor_.host);
  if (tensor_.gpu) mutex_ = std::move(mutex);
}

LazyTensor::~LazyTensor() {
  const auto held = lock();
  tensor_.gpu.reset();
}

std::unique_lock<std::recursive_mutex> LazyTensor::lock() const {
  return mutex_ ? std::unique_lock(*mutex_) : std::unique_lock<std::recursive_mutex>();
}

std::span<std::byte> LazyTensor::bytes() const {
  const auto held = lock();
  if (!tensor_.host) tensor_ = runtime::download(tensor_).wait();
  return tensor_.host->bytes();
}

runtime::Tensor LazyTensor::feed(const DeviceMutex& mutex) const {
  if (mutex != mutex_) bytes();
  const auto held = lock();
  return tensor_;
}

}  // namespace weft::native
