#pragma once

#include <unordered_map>

#include "runtime/device/forwarding_device.h"

namespace weft::runtime {

// Holds compiled pipelines that an assessment no longer needs, for the first session that compiles the same shader.
class PipelineKeeper final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  // In place of release_pipeline.
  void keep(const std::string& wgsl, PipelineId pipeline) {
    constexpr size_t kMostKept = 1024;
    if (kept_.size() == kMostKept) release_pipeline(kept_.extract(kept_.begin()).mapped());
    if (!kept_.emplace(wgsl, pipeline).second) release_pipeline(pipeline);
  }

  PipelineId compile(const std::string& wgsl, std::span<const Access> layout) override {
    const auto kept = kept_.extract(wgsl);
    return kept ? kept.mapped() : inner()->compile(wgsl, layout);
  }

 private:
  std::unordered_map<std::string, PipelineId> kept_;
};

}  // namespace weft::runtime
