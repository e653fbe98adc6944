#include "runtime/device/dry_run_device.h"

#include <algorithm>
#include <cstring>

namespace weft::runtime {

DryRunDevice::DryRunDevice(ir::Target target) {
  info_.name = "dry run";
  info_.target = std::move(target);
}

BufferId DryRunDevice::create_buffer(uint64_t size, BufferUsage /*usage*/) {
  expect(size <= info_.target.limits.max_buffer_size, "buffers within the device's limit");
  const auto id = static_cast<BufferId>(++counts_.buffers);
  buffer_sizes_[id] = size;
  counts_.live_bytes += size;
  counts_.peak_bytes = std::max(counts_.peak_bytes, counts_.live_bytes);
  return id;
}

void DryRunDevice::destroy_buffer(BufferId buffer) {
  counts_.live_bytes -= buffer_sizes_[buffer];
  buffer_sizes_.erase(buffer);
}

Task<> DryRunDevice::upload(BufferId /*buffer*/, uint64_t /*offset*/, onnx::Files& /*files*/,
                            onnx::FileRange /*range*/) {
  co_return;
}

PipelineId DryRunDevice::compile(const std::string& /*wgsl*/, std::span<const Access> layout) {
  const auto uniforms = static_cast<size_t>(std::count(layout.begin(), layout.end(), Access::uniform));
  expect(layout.size() - uniforms <= info_.target.limits.max_storage_buffers, "bindings within the device's limit");
  return static_cast<PipelineId>(++counts_.pipelines);
}

BindGroupId DryRunDevice::bind(PipelineId /*pipeline*/, std::span<const BufferRange> bindings) {
  for (const BufferRange& range : bindings) {
    expect(range.size <= info_.target.limits.max_binding_size, "binding sizes within the device's limit");
    expect(range.offset + range.size <= buffer_sizes_[range.buffer], "bindings within their buffers");
  }
  return static_cast<BindGroupId>(++counts_.bind_groups);
}

Task<> DryRunDevice::settle() { co_return; }

void DryRunDevice::submit(std::span<const Dispatch> dispatches, std::span<const Copy> /*copies*/) {
  ++counts_.submissions;
  counts_.dispatches += dispatches.size();
}

Task<> DryRunDevice::read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) {
  ++counts_.reads;
  for (size_t i = 0; i < ranges.size(); ++i) std::memset(destinations[i], 0, static_cast<size_t>(ranges[i].size));
  co_return;
}

Task<> DryRunDevice::finish() { co_return; }

Task<std::vector<double>> DryRunDevice::time(std::span<const Dispatch> dispatches) {
  submit(dispatches, {});
  co_return std::vector<double>(dispatches.size());
}

}  // namespace weft::runtime
