#include "runtime/device/device.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/math.h"

namespace weft::runtime {
namespace {

std::atomic<int> lost_devices = 0;

}  // namespace

Pace& Device::pace() {
  using enum Pace::Start;
  if (!pace_) pace_.emplace(info().software ? fixed : holds_data() ? cautious : bold, lost_devices);
  return *pace_;
}

void Device::note_loss() {
  if (!std::exchange(has_noted_loss_, true)) ++lost_devices;
}

Task<> Device::upload(BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) {
  constexpr uint64_t kBlockBytes = 4U << 20U, kMaxBytesInFlight = 64U << 20U;
  std::vector<std::byte> block;
  for (uint64_t done = 0; done < range.length; done += kBlockBytes) {
    const onnx::FileRange part{range.file, range.offset + done, std::min(kBlockBytes, range.length - done)};
    block.assign(static_cast<size_t>(round_up(part.length, 4)), std::byte{0});
    co_await files.read(part, block.data());
    write(buffer, offset + done, block);
    bytes_in_flight_ += block.size();
    if (bytes_in_flight_ < kMaxBytesInFlight) continue;
    bytes_in_flight_ = 0;
    co_await finish();
  }
}

}  // namespace weft::runtime
