#pragma once

#include <memory>

#include "runtime/device/device.h"

namespace weft::runtime {

// Passes every call on to another device. Tools and tests override the few that they watch or change.
class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(std::shared_ptr<Device> inner) : inner_(std::move(inner)) {}

  const std::shared_ptr<Device>& inner() const { return inner_; }

  const DeviceInfo& info() const override { return inner_->info(); }
  bool holds_data() const override { return inner_->holds_data(); }
  BufferId create_buffer(uint64_t size, BufferUsage usage) override { return inner_->create_buffer(size, usage); }
  void destroy_buffer(BufferId buffer) override { inner_->destroy_buffer(buffer); }
  void write(BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) override {
    inner_->write(buffer, offset, bytes);
  }
  Task<> upload(BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) override {
    return inner_->upload(buffer, offset, files, range);
  }
  PipelineId compile(const std::string& wgsl, std::span<const Access> layout) override {
    return inner_->compile(wgsl, layout);
  }
  PipelineId compile_aside(const std::string& wgsl, std::span<const Access> layout) override {
    return inner_->compile_aside(wgsl, layout);
  }
  bool is_compiling(PipelineId pipeline) override { return inner_->is_compiling(pipeline); }
  void release_pipeline(PipelineId pipeline) override { inner_->release_pipeline(pipeline); }
  BindGroupId bind(PipelineId pipeline, std::span<const BufferRange> ranges) override {
    return inner_->bind(pipeline, ranges);
  }
  void release_bind_group(BindGroupId bind_group) override { inner_->release_bind_group(bind_group); }
  Task<> settle() override { return inner_->settle(); }
  Task<> settle_pipeline(PipelineId pipeline) override { return inner_->settle_pipeline(pipeline); }
  void submit(std::span<const Dispatch> work, std::span<const Copy> copies) override { inner_->submit(work, copies); }
  void expect_submission(std::span<const Dispatch> work) override { inner_->expect_submission(work); }
  Task<> read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) override {
    return inner_->read(ranges, destinations);
  }
  Task<> finish() override { return inner_->finish(); }
  Task<std::vector<double>> time(std::span<const Dispatch> work) override { return inner_->time(work); }
  Task<> give_way() override { return inner_->give_way(); }
  Task<std::string> load_record(std::string name) override { return inner_->load_record(std::move(name)); }
  void save_record(const std::string& name, const std::string& text) override { inner_->save_record(name, text); }

 private:
  std::shared_ptr<Device> inner_;
};

}  // namespace weft::runtime
