#include "runtime/tensor.h"

#include "runtime/backlog.h"
#include "runtime/cache.h"

namespace weft::runtime {

Buffer::Buffer(std::shared_ptr<Device> device, uint64_t size, BufferUsage usage)
    : device_(std::move(device)), size_(size), id_(device_->create_buffer(size, usage)) {}

Buffer::Buffer(std::shared_ptr<Device> device, uint64_t size, BufferId id)
    : device_(std::move(device)), size_(size), id_(id) {}

Buffer::~Buffer() { device_->destroy_buffer(id_); }

Task<ir::HostTensor> download(Tensor tensor) {
  if (tensor.host) co_return *tensor.host;
  if (!tensor.reports.empty()) co_await examine(tensor.reports);
  const ir::HostTensor data = ir::HostTensor::uninitialized(tensor.dtype, tensor.shape);
  const uint64_t size = data.words().size();
  if (size == 0) co_return data;

  Device& device = *tensor.gpu->device();
  const Buffer staging(tensor.gpu->device(), size, BufferUsage::readback);
  const BufferRange range{staging.id(), 0, size};
  std::vector<Copy> copies;
  transfer(device, tensor, {range}, copies);
  device.submit({}, copies);
  std::byte* const destination = data.words().data();
  co_await device.read(std::span(&range, 1), std::span(&destination, 1));
  co_return data;
}

}  // namespace weft::runtime
