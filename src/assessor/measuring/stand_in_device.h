#pragma once

#include <set>

#include "assessor/measuring/stopwatch.h"
#include "assessor/measuring/synthetic.h"
#include "assessor/reading/weightless.h"
#include "runtime/device/pipeline_keeper.h"

namespace weft::assessor {

// What a session sees in place of a device while it is assessed. It passes calls on to a real or a dry-run device,
// makes up the weights, notes every buffer, and leaves its pipelines to the next session of the real device.
class StandInDevice final : public runtime::ForwardingDevice {
 public:
  // Without `real`, nothing runs.
  StandInDevice(runtime::DeviceInfo info, std::shared_ptr<runtime::PipelineKeeper> real, const Weightless& model,
                std::function<void()> check_abort);

  bool is_dry() const { return !real_; }
  uint64_t peak_bytes() const { return peak_bytes_; }
  std::vector<uint64_t> buffers_at_peak() const;
  // Allocates buffers of these sizes all at once, writes to every byte, and frees them.
  Task<> try_memory(std::vector<uint64_t> sizes);
  // How much longer the uploads so far would have lasted, had their bytes come from the host.
  Task<double> upload_delay_ms();

  const runtime::DeviceInfo& info() const override { return info_; }
  bool holds_data() const override { return false; }
  runtime::BufferId create_buffer(uint64_t size, runtime::BufferUsage usage) override;
  void destroy_buffer(runtime::BufferId buffer) override;
  Task<> upload(runtime::BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) override;
  runtime::PipelineId compile(const std::string& wgsl, std::span<const runtime::Access> layout) override;
  void release_pipeline(runtime::PipelineId pipeline) override;
  Task<> settle() override;
  Task<> read(std::span<const runtime::BufferRange> ranges, std::span<std::byte* const> destinations) override;
  Task<> finish() override;
  Task<std::vector<double>> time(std::span<const runtime::Dispatch> dispatches) override;

 private:
  struct Allocation {
    uint64_t size;
    uint64_t born, died;  // By the count of allocations.
  };

  void fill(runtime::BufferRange range, Distribution distribution, uint64_t seed);

  runtime::DeviceInfo info_;
  std::shared_ptr<runtime::PipelineKeeper> real_;
  const Weightless& model_;
  std::function<void()> check_abort_;
  std::map<Distribution, std::unique_ptr<runtime::Buffer>> patterns_;

  std::optional<Stopwatch> since_first_upload_;
  uint64_t uploaded_bytes_ = 0;

  std::vector<Allocation> allocations_;
  std::unordered_map<runtime::BufferId, size_t> live_;
  uint64_t live_bytes_ = 0, peak_bytes_ = 0, peak_moment_ = 0;

  std::unordered_map<runtime::PipelineId, std::string> shaders_;
  std::set<runtime::PipelineId> unproven_;  // Not yet known to have compiled.
};

}  // namespace weft::assessor
