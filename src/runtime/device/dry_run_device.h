#pragma once

#include <unordered_map>

#include "runtime/device/device.h"

namespace weft::runtime {

// A device that only counts. It never reads a weight, and everything read from it is zero.
class DryRunDevice : public Device {
 public:
  struct Counts {
    uint64_t buffers = 0, pipelines = 0, bind_groups = 0, submissions = 0, dispatches = 0, reads = 0;
    uint64_t live_bytes = 0, peak_bytes = 0;
  };

  explicit DryRunDevice(ir::Target target = {});
  const Counts& counts() const { return counts_; }

  const DeviceInfo& info() const override { return info_; }
  bool holds_data() const override { return false; }
  BufferId create_buffer(uint64_t size, BufferUsage usage) override;
  void destroy_buffer(BufferId buffer) override;
  void write(BufferId /*buffer*/, uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) override {}
  Task<> upload(BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) override;
  PipelineId compile(const std::string& wgsl, std::span<const Access> layout) override;
  void release_pipeline(PipelineId /*pipeline*/) override {}
  BindGroupId bind(PipelineId pipeline, std::span<const BufferRange> bindings) override;
  void release_bind_group(BindGroupId /*bind_group*/) override {}
  Task<> settle() override;
  void submit(std::span<const Dispatch> dispatches, std::span<const Copy> copies) override;
  Task<> read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) override;
  Task<> finish() override;
  Task<std::vector<double>> time(std::span<const Dispatch> dispatches) override;

 private:
  DeviceInfo info_;
  Counts counts_;
  std::unordered_map<BufferId, uint64_t> buffer_sizes_;
};

}  // namespace weft::runtime
