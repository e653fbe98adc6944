#include "runtime/tensor.h"

#include <atomic>

#include "base/math.h"
#include "runtime/backlog.h"
#include "runtime/state/cache.h"

namespace weft::runtime {
namespace {

std::unique_ptr<Buffer> stage_for_reading(const Tensor& tensor) {
  auto staging = std::make_unique<Buffer>(tensor.gpu->device(), round_up(tensor.byte_size(), 4), BufferUsage::readback);
  std::vector<Copy> copies;
  transfer(*staging->device(), tensor, {{staging->id(), 0, staging->size()}}, copies);
  staging->device()->submit({}, copies);
  return staging;
}

}  // namespace

Buffer::Buffer(std::shared_ptr<Device> device, uint64_t size, BufferUsage usage)
    : device_(std::move(device)), size_(size), id_(device_->create_buffer(size, usage)) {}

Buffer::Buffer(std::shared_ptr<Device> device, uint64_t size, BufferId id)
    : device_(std::move(device)), size_(size), id_(id) {}

Buffer::~Buffer() { device_->destroy_buffer(id_); }

uint64_t Buffer::next_serial() {
  static std::atomic<uint64_t> count;
  return ++count;
}

Task<ir::HostTensor> download(Tensor tensor) {
  if (tensor.host) co_return *tensor.host;
  if (!tensor.reports.empty()) co_await examine(tensor.reports);
  const ir::HostTensor data = ir::HostTensor::uninitialized(tensor.dtype, tensor.shape);
  if (data.words().empty()) co_return data;

  const std::unique_ptr<Buffer> staging = stage_for_reading(tensor);
  const BufferRange range{staging->id(), 0, staging->size()};
  std::byte* const destination = data.words().data();
  co_await staging->device()->read(std::span(&range, 1), std::span(&destination, 1));
  co_return data;
}

Task<> download_into(OuterBlock& block, Tensor tensor) {
  if (!tensor.reports.empty()) co_await examine(tensor.reports);
  const std::unique_ptr<Buffer> staging = stage_for_reading(tensor);
  const BufferRange range{staging->id(), 0, staging->size()};
  co_await block.read_from(range, 0);
}

}  // namespace weft::runtime
