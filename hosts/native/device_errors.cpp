#include "native/device_errors.h"

#include "base/error.h"

namespace weft::native {

std::string summarize(std::string_view report) {
  if (report.find("Not enough memory") != std::string_view::npos) {
    return "the GPU is out of memory; use smaller inputs, set a memory budget, or close other programs";
  }
  constexpr std::string_view kCauses = "Caused by:";
  if (const size_t place = report.find(kCauses); place != std::string_view::npos) {
    report.remove_prefix(place + kCauses.size());
  }
  std::string line = "WebGPU failed:";
  for (const char c : report) {
    if (c != ' ' && c != '\n') {
      line += c;
    } else if (line.back() != ' ') {
      line += ' ';
    }
  }
  return line;
}

void DeviceErrors::record(std::string message) {
  const std::scoped_lock lock(mutex_);
  if (first_.empty()) first_ = std::move(message);
}

void DeviceErrors::record_loss() {
  const std::scoped_lock lock(mutex_);
  is_lost_ = true;
}

void DeviceErrors::record_report(std::string_view report) {
  if (report.find("device is lost") != std::string_view::npos) return record_loss();
  record(summarize(report));
}

bool DeviceErrors::any() const {
  const std::scoped_lock lock(mutex_);
  return is_lost_ || !first_.empty();
}

bool DeviceErrors::is_lost() const {
  const std::scoped_lock lock(mutex_);
  return is_lost_;
}

void DeviceErrors::throw_any() {
  const std::scoped_lock lock(mutex_);
  if (!first_.empty()) throw Error(ErrorKind::device, std::exchange(first_, ""));
  if (is_lost_) {
    fail(ErrorKind::device, "the GPU device was lost, as when its driver resets; open it and load the model again");
  }
}

}  // namespace weft::native
