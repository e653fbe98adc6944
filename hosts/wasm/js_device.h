#pragma once

#include <memory>

#include "runtime/device/device.h"

namespace weft::wasm {

// The core's side of Gpu in js/src/gpu.
class JsDevice final : public runtime::Device {
 public:
  JsDevice(uint32_t id, runtime::DeviceInfo info) : id_(id), info_(std::move(info)) {}
  JsDevice(const JsDevice&) = delete;
  JsDevice& operator=(const JsDevice&) = delete;
  ~JsDevice() override;

  const runtime::DeviceInfo& info() const override { return info_; }
  runtime::BufferId create_buffer(uint64_t size, runtime::BufferUsage usage) override;
  void destroy_buffer(runtime::BufferId buffer) override;
  void write(runtime::BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) override;
  Task<> upload(runtime::BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) override;
  runtime::PipelineId compile(const std::string& wgsl, std::span<const runtime::Access> layout) override;
  runtime::PipelineId compile_aside(const std::string& wgsl, std::span<const runtime::Access> layout) override;
  bool is_compiling(runtime::PipelineId pipeline) override;
  void release_pipeline(runtime::PipelineId pipeline) override;
  runtime::BindGroupId bind(runtime::PipelineId pipeline, std::span<const runtime::BufferRange> bindings) override;
  void release_bind_group(runtime::BindGroupId bind_group) override;
  Task<> settle() override;
  Task<> settle_pipeline(runtime::PipelineId pipeline) override;
  void submit(std::span<const runtime::Dispatch> dispatches, std::span<const runtime::Copy> copies) override;
  void expect_submission(std::span<const runtime::Dispatch> dispatches) override;
  Task<> read(std::span<const runtime::BufferRange> ranges, std::span<std::byte* const> destinations) override;
  Task<> finish() override;
  Task<std::vector<double>> time(std::span<const runtime::Dispatch> dispatches) override;
  Task<> give_way() override;
  Task<std::string> load_record(std::string name) override;
  void save_record(const std::string& name, const std::string& text) override;

 private:
  uint32_t id_;
  runtime::DeviceInfo info_;
};

}  // namespace weft::wasm
