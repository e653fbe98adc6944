#pragma once

#include <memory>
#include <optional>

#include "ir/bundle.h"
#include "ir/host_tensor.h"
#include "runtime/device/device.h"

namespace weft::runtime {

// Owns one of a device's buffers.
class Buffer {
 public:
  Buffer(std::shared_ptr<Device> device, uint64_t size, BufferUsage usage);
  // Takes over a handle that the host made, for a caller's own buffer.
  Buffer(std::shared_ptr<Device> device, uint64_t size, BufferId id);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const std::shared_ptr<Device>& device() const { return device_; }
  BufferId id() const { return id_; }
  uint64_t size() const { return size_; }
  // Unlike its id, no other buffer ever has it. Never 0.
  uint64_t serial() const { return serial_; }
  // For all who hold either. Both are of one device.
  void swap_memory(Buffer& other) {
    std::swap(size_, other.size_);
    std::swap(id_, other.id_);
    std::swap(serial_, other.serial_);
  }

  bool may_be_reused = true;  // By the pool that it came from, if any.
  // For a result that the next run reads, its number from 1 on. Each such result takes turns among a few buffers.
  size_t ring = 0;

 private:
  static uint64_t next_serial();

  std::shared_ptr<Device> device_;
  uint64_t size_;
  BufferId id_;
  uint64_t serial_ = next_serial();
};

class Cache;
struct IndexReport;

// A large tensor's bytes in memory that the host has outside the core's. Going around wasm's memory saves a copy, and
// that memory never shrinks. A range may end with up to three bytes that lie beyond the block.
class OuterBlock {
 public:
  static constexpr uint64_t kLeastBytes = 1U << 20U;

  virtual ~OuterBlock() = default;
  // Like Device::write and Device::read, for the bytes from `offset` on.
  virtual void write_to(BufferRange range, uint64_t offset) const = 0;
  virtual Task<> read_from(BufferRange range, uint64_t offset) = 0;
};

using OuterAllocator = std::shared_ptr<OuterBlock> (*)(uint64_t size);

// A tensor on the host, on the GPU, or on both. Copies share their data.
struct Tensor {
  Tensor() = default;
  Tensor(ir::HostTensor data) : dtype(data.dtype()), shape(data.shape()), host(std::move(data)) {}  // NOLINT: implicit
  Tensor(ir::DType dtype, ir::Extents shape, std::shared_ptr<Buffer> gpu)
      : dtype(dtype), shape(std::move(shape)), gpu(std::move(gpu)) {}

  uint64_t byte_size() const { return ir::byte_size(dtype, ir::element_count(shape)); }

  ir::DType dtype = ir::DType::f32;
  ir::Extents shape;
  std::optional<ir::HostTensor> host;
  std::shared_ptr<Buffer> gpu;

  // Set for a growing state, whose buffer has gaps.
  std::shared_ptr<Cache> cache;
  // How many of a cache's entries the buffer holds, for each position of the first axis. The rest are zeros. Empty if
  // it holds them all.
  std::vector<int64_t> filled;
  // A host may keep a copy of a cache that it feeds, and number it. A result that extends that cache and is wanted on
  // the host then has the same number, and brings only its `new_entries`.
  uint32_t mirror = 0;
  std::optional<ir::HostTensor> new_entries;

  // In place of `host` and `gpu`.
  std::shared_ptr<OuterBlock> outer;
  // Of a run that did not wait for the GPU. Reading or feeding the tensor fails if one tells of a bad index.
  std::vector<std::shared_ptr<IndexReport>> reports;
};

// A tensor, a sequence, or an empty optional.
using Datum = ir::Bundle<Tensor>;

// The tensor's data on the host, read from the GPU if need be.
Task<ir::HostTensor> download(Tensor tensor);
// Reads a tensor that is on the GPU.
Task<> download_into(OuterBlock& block, Tensor tensor);

}  // namespace weft::runtime
