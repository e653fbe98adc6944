#pragma once

#include <mutex>
#include <string>

#include "native/wgpu/weft_wgpu.h"

namespace weft::native {

// What has gone wrong on a device since it was last asked. Shaders compile on other threads, which report here too.
class DeviceErrors {
 public:
  // Takes a report in wgpu's words. The first is the cause; later ones follow from it.
  void record(wgpu::Fault fault, std::string_view report);

  bool any() const;
  bool is_lost() const;
  // An error is told once, which leaves the device to other sessions. A lost device stays lost.
  std::string take();

 private:
  mutable std::mutex mutex_;
  std::string first_;
  bool is_lost_ = false;
};

}  // namespace weft::native
