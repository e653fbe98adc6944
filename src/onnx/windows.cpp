#include "onnx/windows.h"

#include <algorithm>

namespace weft::onnx {

WeightPattern::WeightPattern(std::span<const Message> weights) : weights_(weights) {
  constexpr size_t kLongest = 64;
  for (size_t period = 1; period < weights.size() && period <= kLongest; ++period) {
    const size_t last = weights.size() - 1;
    size_t length = 0;
    while (length + period <= last && length < kLongest &&
           weights[last - length].length == weights[last - length - period].length)
      ++length;
    if (length > length_) {
      period_ = period;
      length_ = length;
    }
  }
}

std::vector<std::byte> Windows::take(uint64_t start) {
  std::erase_if(by_offset_, [&](const auto& window) { return window.first + window.second.size() <= start; });
  if (by_offset_.empty() || by_offset_.begin()->first > start) return {};
  const auto window = by_offset_.extract(by_offset_.begin());
  return {window.mapped().begin() + static_cast<std::ptrdiff_t>(start - window.key()), window.mapped().end()};
}

}  // namespace weft::onnx
