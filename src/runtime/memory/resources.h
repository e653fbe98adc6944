#pragma once

#include <unordered_map>

#include "kernels/program.h"
#include "plan/launches.h"
#include "runtime/memory/buffer_pool.h"
#include "runtime/session.h"

namespace weft::runtime {

// Owns a pipeline or a bind group.
template <void (Device::*Release)(uint32_t)>
class Handle {
 public:
  Handle(Device& device, uint32_t id) : device_(&device), id_(id) {}
  Handle(Handle&& other) noexcept : device_(std::exchange(other.device_, nullptr)), id_(other.id_) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (device_ != nullptr) (device_->*Release)(id_);
  }
  uint32_t id() const { return id_; }

 private:
  Device* device_;
  uint32_t id_;
};

using Pipeline = Handle<&Device::release_pipeline>;
using BindGroup = Handle<&Device::release_bind_group>;

using Buffers = std::vector<std::shared_ptr<Buffer>>;

// Where a tensor lies. It may share its buffer with others.
struct Segments {
  Buffers buffers;
  std::vector<BufferRange> ranges;
};

// Kernels read and write up to four 64-bit elements at a time.
constexpr uint64_t kSizeUnit = 32;

enum class Purpose : uint8_t { weights, staging };

// Makes a session's GPU objects, shares the equal ones, and keeps count. It must outlive them.
class Resources {
 public:
  explicit Resources(std::shared_ptr<Device> device)
      : device_(std::move(device)), results_(std::make_shared<BufferPool>(device_)) {}

  Device& device() const { return *device_; }
  const std::shared_ptr<Device>& shared_device() const { return device_; }
  const ir::Target& target() const { return device_->info().target; }
  uint64_t staging_bytes() const { return staging_bytes_; }
  uint64_t readback_bytes() const { return readback_ ? readback_->size() : 0; }
  Stats& stats() { return stats_; }

  std::shared_ptr<Buffer> allocate(uint64_t size, BufferUsage usage, Purpose purpose);
  // A buffer that other sessions may use and keep. The session's share of such buffers is counted apart.
  std::shared_ptr<Buffer> allocate_shared(uint64_t size);
  void set_activation_bytes(uint64_t bytes);
  Segments allocate_segments(uint64_t size, Purpose purpose);
  // For weights that last equally long. Most of the host's time for a submission goes by the number of buffers in it,
  // so all but large ones share a few. No kernel may read one of them and write another.
  std::vector<Segments> allocate_together(std::span<const uint64_t> sizes);
  // The most that one of those takes.
  static uint64_t room_for(uint64_t size);
  // A buffer that the caller may keep after the session is gone. `ring` is as in Buffer.
  std::shared_ptr<Buffer> allocate_result(uint64_t size, size_t ring = 0);
  // The same for a KV cache, which kernels bind, and which has room to grow already.
  std::shared_ptr<Buffer> allocate_cache(uint64_t size, bool needs_zeros = false, size_t ring = 0);
  const Buffer& readback(uint64_t size);

  std::shared_ptr<Pipeline> pipeline(const kernels::Kernel& kernel);
  // For the background: `settle` waits for it only once `pipeline` has been asked for the same shader.
  std::shared_ptr<Pipeline> pipeline_aside(const kernels::Kernel& kernel);
  using Constants = std::unordered_map<kernels::TensorId, std::shared_ptr<Segments>>;
  Constants constants(const kernels::Program& program);
  // The most that `constants` would allocate for this one.
  uint64_t missing_bytes(const ir::HostTensor& data) const;
  // `tensors` are the kernel's bindings.
  BindGroup bind(const Pipeline& pipeline, std::vector<BufferRange> tensors, const Buffer& uniforms,
                 const plan::Launch& launch);

  // Waits for pipelines and for the verdict on allocations, if any were started.
  Task<> settle();
  // Frees the buffers that are kept only for later runs' results.
  void drop_spare_buffers();
  // After a device error, which does not say what failed.
  void forget_shared();

 private:
  struct Constant {
    ir::HostTensor data;
    std::weak_ptr<Segments> place;
  };

  struct SharedPipeline {
    std::weak_ptr<Pipeline> pipeline;
    bool is_aside = false;
  };

  std::shared_ptr<Pipeline> compile(const kernels::Kernel& kernel, bool is_aside);
  std::shared_ptr<Segments> find_constant(const ir::HostTensor& data) const;
  void note_peak();

  std::shared_ptr<Device> device_;
  std::shared_ptr<BufferPool> results_;
  Stats stats_;
  uint64_t staging_bytes_ = 0;
  bool is_settled_ = true;
  std::unordered_map<std::string, SharedPipeline> pipelines_;
  std::vector<std::shared_ptr<Pipeline>> wanted_from_aside_;
  std::unordered_multimap<uint64_t, Constant> constants_;
  std::shared_ptr<Buffer> readback_;
};

std::vector<BufferRange> ranges_of(const Buffers& buffers);

// In place of a range's buffer, for bytes that go nowhere.
constexpr BufferId kSkipped = UINT32_MAX;

// Calls visit(range, offset in the tensor) for the parts of the segments that hold a tensor's first `size` bytes.
template <class Visit>
void for_each_segment(const std::vector<BufferRange>& segments, uint64_t size, Visit visit) {
  uint64_t done = 0;
  for (BufferRange range : segments) {
    range.size = std::min(range.size, size - done);
    if (range.size > 0 && range.buffer != kSkipped) visit(range, done);
    done += range.size;
  }
}

void write_tensor(Device& device, const std::vector<BufferRange>& segments, const ir::HostTensor& data);

inline void check_abort(const AbortFlag& abort) {
  if (abort && *abort) fail(ErrorKind::aborted, "aborted");
}

}  // namespace weft::runtime
