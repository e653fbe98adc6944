#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/task.h"
#include "ir/target.h"
#include "onnx/files.h"
#include "runtime/device/pace.h"

namespace weft::runtime {

class Arenas;

// Handles, chosen by the host. 0 is never one.
using BufferId = uint32_t;
using PipelineId = uint32_t;
using BindGroupId = uint32_t;

struct DeviceInfo {
  std::string name, vendor, backend;
  bool software = false;
  bool timestamps = false;
  ir::Target target;
};

enum class BufferUsage : uint8_t {
  storage,   // STORAGE | COPY_SRC | COPY_DST
  uniform,   // UNIFORM | COPY_DST
  readback,  // MAP_READ | COPY_DST
};

enum class Access : uint8_t { read, read_write, uniform };

struct BufferRange {
  BufferId buffer = 0;
  uint64_t offset = 0, size = 0;
};

// Plain words, so that JavaScript reads a list of them straight from wasm memory.
struct Dispatch {
  PipelineId pipeline = 0;
  BindGroupId bind_group = 0;
  std::array<uint32_t, 2> workgroups{};

  bool operator==(const Dispatch&) const = default;
};

struct Copy {
  BufferRange from;
  BufferId to = 0;
  uint64_t to_offset = 0;
};

// The seam between the core and WebGPU. A host implements these calls and decides nothing. They take effect in order,
// as on a WebGPU queue. Offsets and sizes are multiples of 4. The calls that return at once never fail: the next call
// that waits reports their errors, as ErrorKind::device.
class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  // False for a device that only counts, whose sessions read no weights.
  virtual bool holds_data() const { return true; }

  virtual BufferId create_buffer(uint64_t size, BufferUsage usage) = 0;
  // Work already submitted may still use the buffer.
  virtual void destroy_buffer(BufferId buffer) = 0;
  virtual void write(BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) = 0;
  // Streams a range of any length, padded with zeros to a multiple of 4, and waits for the GPU often enough to keep
  // little on the host. This version goes through the core's memory in blocks; a host can do better.
  virtual Task<> upload(BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range);

  // Starts compiling the entry point `main`. Binding i of group 0 has access layout[i], whether or not the shader uses
  // it. The pipeline may be bound once `settle` has returned.
  virtual PipelineId compile(const std::string& wgsl, std::span<const Access> layout) = 0;
  // The same, but only `settle_pipeline` waits for it, and tells whether it failed.
  virtual PipelineId compile_aside(const std::string& wgsl, std::span<const Access> layout) {
    return compile(wgsl, layout);
  }
  // Whether `settle_pipeline` would have to wait.
  virtual bool is_compiling(PipelineId /*pipeline*/) { return false; }
  virtual void release_pipeline(PipelineId pipeline) = 0;
  virtual BindGroupId bind(PipelineId pipeline, std::span<const BufferRange> bindings) = 0;
  virtual void release_bind_group(BindGroupId bind_group) = 0;
  // Waits for the pipelines being compiled, and reports failed allocations and compilations. It need not wait for the
  // GPU.
  virtual Task<> settle() = 0;
  // Waits until this one pipeline may be bound. A host that compiles in the background need not wait for the others.
  virtual Task<> settle_pipeline(PipelineId /*pipeline*/) { return settle(); }

  // One submission: the dispatches in one compute pass, then the copies.
  virtual void submit(std::span<const Dispatch> dispatches, std::span<const Copy> copies) = 0;
  // Says that these dispatches will probably be a later submission. The GPU is busy, so a host may encode them now.
  virtual void expect_submission(std::span<const Dispatch> /*dispatches*/) {}
  // Maps the ranges, which lie in one readback buffer in ascending order, and copies each to its destination.
  virtual Task<> read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) = 0;
  // Waits until the GPU has done all that was submitted and written.
  virtual Task<> finish() = 0;
  // Runs the dispatches once, in order, and gives the milliseconds that each took: by timestamps if the device has
  // them, else by the clock.
  virtual Task<std::vector<double>> time(std::span<const Dispatch> dispatches) = 0;

  // Lets the host's other work go on, such as a page's events, downloads, and handing shaders to a compiler.
  virtual Task<> give_way() { co_return; }

  // Text that outlasts the process, under a name of letters and digits. A host may lose it, and neither call fails.
  virtual Task<std::string> load_record(std::string /*name*/) { co_return ""; }
  virtual void save_record(const std::string& /*name*/, const std::string& /*text*/) {}

  Pace& pace();
  // What runtime/tuning/record.h has loaded, or added to since.
  std::optional<ir::TunedSchedules>& tuned_schedules() { return tuned_schedules_; }
  // A host calls this when the device is lost, unless on purpose. A watchdog may be why, so later devices take care.
  void note_loss();

 private:
  friend class Arenas;  // Sessions of one device share their scratch memory.
  std::vector<Arenas*> arena_users_;
  uint64_t bytes_in_flight_ = 0;
  std::optional<Pace> pace_;
  std::optional<ir::TunedSchedules> tuned_schedules_;
  bool has_noted_loss_ = false;
};

}  // namespace weft::runtime
