#pragma once

#include <deque>
#include <future>

#include "native/device_errors.h"
#include "native/webgpu_handles.h"
#include "runtime/device/device.h"

namespace weft::native {

// A device over wgpu-native. Its calls block, so its tasks never suspend.
class WgpuDevice final : public runtime::Device {
 public:
  WgpuDevice(WGPUAdapter adapter, runtime::DeviceInfo info, bool default_limits);
  ~WgpuDevice() override;

  bool has_subgroups() const;
  void set_subgroup_sizes(uint32_t min, uint32_t max);

  const runtime::DeviceInfo& info() const override { return info_; }
  runtime::BufferId create_buffer(uint64_t size, runtime::BufferUsage usage) override;
  void destroy_buffer(runtime::BufferId buffer) override;
  void write(runtime::BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) override;
  runtime::PipelineId compile(const std::string& wgsl, std::span<const runtime::Access> layout) override;
  runtime::PipelineId compile_aside(const std::string& wgsl, std::span<const runtime::Access> layout) override;
  bool is_compiling(runtime::PipelineId pipeline) override;
  void release_pipeline(runtime::PipelineId pipeline) override;
  runtime::BindGroupId bind(runtime::PipelineId pipeline, std::span<const runtime::BufferRange> bindings) override;
  void release_bind_group(runtime::BindGroupId bind_group) override;
  Task<> settle() override;
  Task<> settle_pipeline(runtime::PipelineId pipeline) override;
  void submit(std::span<const runtime::Dispatch> dispatches, std::span<const runtime::Copy> copies) override;
  Task<> read(std::span<const runtime::BufferRange> ranges, std::span<std::byte* const> destinations) override;
  Task<> finish() override;
  Task<std::vector<double>> time(std::span<const runtime::Dispatch> dispatches) override;
  Task<std::string> load_record(std::string name) override;
  void save_record(const std::string& name, const std::string& text) override;

 private:
  struct Pipeline {
    Owned<WGPUBindGroupLayout> layout;
    Owned<WGPUComputePipeline> handle;
    std::future<Owned<WGPUComputePipeline>> compilation;  // Until it has given the handle.
  };
  struct BindGroup {
    Owned<WGPUBindGroup> handle;
    std::vector<std::weak_ptr<WGPUBufferImpl>> buffers;
  };

  void request_device(WGPUAdapter adapter, bool default_limits);
  void read_capabilities();
  void throw_if_failed();

  WGPUComputePipeline compiled(runtime::PipelineId pipeline);
  void join_compilations(size_t leave);
  Owned<WGPUBuffer> new_buffer(uint64_t size, WGPUBufferUsage usage);
  void encode_pass(WGPUCommandEncoder encoder, std::span<const runtime::Dispatch> dispatches,
                   const WGPUComputePassTimestampWrites* timestamps);
  void submit_encoded(WGPUCommandEncoder encoder);
  void submit_commands(std::span<const WGPUCommandBuffer> commands);
  void wait_for_gpu();
  void drain_queue();
  const std::byte* map(WGPUBuffer buffer, uint64_t offset, uint64_t size);
  void time_by_timestamps(std::span<const runtime::Dispatch> dispatches, std::vector<double>& milliseconds);
  double time_by_clock(const runtime::Dispatch& dispatch);

  runtime::DeviceInfo info_;
  DeviceErrors errors_;

  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
  HandleTable<std::shared_ptr<WGPUBufferImpl>> buffers_;
  HandleTable<Pipeline> pipelines_;
  HandleTable<BindGroup> bind_groups_;
  std::deque<runtime::PipelineId> compilations_;  // Those that `settle` waits for.
  bool is_map_answered_ = false;
  uint64_t staged_bytes_ = 0;
};

}  // namespace weft::native
