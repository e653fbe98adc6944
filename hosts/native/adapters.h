#pragma once

#include <memory>
#include <vector>

#include "runtime/device/device.h"

namespace weft::native {

// The machine's Vulkan, Metal and Direct3D 12 adapters: discrete GPUs first, software last.
class Adapters {
 public:
  Adapters();
  ~Adapters();

  // Features and limits are known only once a device is open.
  std::vector<runtime::DeviceInfo> list() const;
  // Opens an adapter with all it offers, or else with WebGPU's default limits and no optional feature.
  std::shared_ptr<runtime::Device> open(size_t index, bool default_limits) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::native
