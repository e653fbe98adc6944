#pragma once

#include <mutex>
#include <string>
#include <string_view>

namespace weft::native {

// What has gone wrong on a device since it was last asked. Shaders compile on other threads, which report here too.
class DeviceErrors {
 public:
  // The first error is the cause; later ones follow from it.
  void record(std::string message);
  void record_loss();
  // Takes a report in wgpu's words.
  void record_report(std::string_view report);

  bool any() const;
  bool is_lost() const;
  // An error is reported once, which leaves the device to other sessions. A lost device stays lost.
  void throw_any();

 private:
  mutable std::mutex mutex_;
  std::string first_;
  bool is_lost_ = false;
};

// wgpu's chain of causes, on one line.
std::string summarize(std::string_view report);

}  // namespace weft::native
