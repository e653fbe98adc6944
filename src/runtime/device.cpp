#include "runtime/device.h"

#include <algorithm>

#include "base/math.h"

namespace weft::runtime {

Task<> Device::upload(BufferId buffer, uint64_t offset, onnx::Files& files, onnx::FileRange range) {
  constexpr uint64_t kPieceBytes = 4U << 20U, kMaxBytesInFlight = 64U << 20U;
  std::vector<std::byte> piece;
  for (uint64_t done = 0; done < range.length; done += kPieceBytes) {
    const onnx::FileRange part{range.file, range.offset + done, std::min(kPieceBytes, range.length - done)};
    piece.assign(static_cast<size_t>(round_up(part.length, 4)), std::byte{0});
    co_await files.read(part, piece.data());
    write(buffer, offset + done, piece);
    bytes_in_flight_ += piece.size();
    if (bytes_in_flight_ < kMaxBytesInFlight) continue;
    bytes_in_flight_ = 0;
    co_await finish();
  }
}

}  // namespace weft::runtime
