#include "native/device_errors.h"

#include <utility>

namespace weft::native {
namespace {

// wgpu's chain of causes, on one line.
std::string summarize(std::string_view report) {
  constexpr std::string_view kCauses = "Caused by:";
  if (const size_t place = report.find(kCauses); place != std::string_view::npos) {
    report.remove_prefix(place + kCauses.size());
  }
  std::string line = "WebGPU failed: ";
  for (const char c : report) {
    if (c != ' ' && c != '\n') {
      line += c;
    } else if (line.back() != ' ') {
      line += ' ';
    }
  }
  return line;
}

}  // namespace

void DeviceErrors::record(wgpu::Fault fault, std::string_view report) {
  using enum wgpu::Fault;
  const auto says = [&](std::string_view words) { return report.find(words) != std::string_view::npos; };
  const std::scoped_lock lock(mutex_);
  const bool is_loss = fault == loss || says("device is lost");
  if (first_.empty() && !is_lost_ && !is_loss) {
    first_ = fault == out_of_memory || says("Not enough memory")
                 ? "the GPU is out of memory; use smaller inputs, set a memory budget, or close other programs"
                 : summarize(report);
  }
  // Nothing is known of wgpu's state after a panic.
  is_lost_ = is_lost_ || is_loss || fault == panic;
}

bool DeviceErrors::any() const {
  const std::scoped_lock lock(mutex_);
  return is_lost_ || !first_.empty();
}

bool DeviceErrors::is_lost() const {
  const std::scoped_lock lock(mutex_);
  return is_lost_;
}

std::string DeviceErrors::take() {
  const std::scoped_lock lock(mutex_);
  if (!first_.empty()) return std::exchange(first_, "");
  return "the GPU device was lost, as when its driver resets; open it and load the model again";
}

}  // namespace weft::native
