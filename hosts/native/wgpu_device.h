#pragma once

#include <deque>

#include "native/device_errors.h"
#include "native/wgpu/weft_wgpu.h"

namespace weft::native {

// A device over the Rust crate wgpu. Its calls block, so its tasks never suspend.
class WgpuDevice final : public runtime::Device {
 public:
  // `info` has the adapter's subgroup sizes. The rest of its target is filled in here.
  WgpuDevice(const wgpu::Adapter* adapter, runtime::DeviceInfo info, bool default_limits);
  ~WgpuDevice() override;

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
  void describe(const wgpu::Capabilities& capabilities);
  void throw_if_failed();
  void join_compilations(size_t leave);
  void wait_for_gpu();
  void drain_queue();
  void copy_out(runtime::BufferRange mapped, std::span<const runtime::BufferRange> ranges,
                std::span<std::byte* const> destinations);
  void time_by_timestamps(std::span<const runtime::Dispatch> dispatches, std::vector<double>& milliseconds);
  double time_by_clock(const runtime::Dispatch& dispatch);

  runtime::DeviceInfo info_;
  DeviceErrors errors_;
  wgpu::Gpu* gpu_;
  std::deque<runtime::PipelineId> compilations_;  // Those that `settle` waits for.
  uint64_t staged_bytes_ = 0;
};

}  // namespace weft::native
