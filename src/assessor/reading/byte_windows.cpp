#include "assessor/reading/byte_windows.h"

#include <algorithm>

#include "onnx/windows.h"

namespace weft::assessor {
namespace {

using onnx::kHeaderSlack;
using Weights = std::span<const onnx::Message>;

constexpr uint64_t kLargestWindow = 4 << 20;
// After a weight, a few small tensors and a header usually come next.
constexpr uint64_t kLeastUsualWindow = 2400, kAmpleWindow = 8 << 10, kMostUsualWindow = 20 << 10;

// The nodes come first, and are seldom more than a hundredth of the file.
uint64_t window_before_weights(uint64_t start, uint64_t file_size) {
  if (file_size <= kLargestWindow / 2) return file_size;
  const uint64_t wish = start <= kFirstWindow ? std::min(file_size / 100, kLargestWindow / 4) : start / 8;
  return std::clamp(wish, kFirstWindow / 2, kLargestWindow);
}

// Over a hundred more weights may share what is left of 2.5% of the file.
uint64_t usual_window(uint64_t file_size, const Traffic& so_far) {
  const uint64_t spare = file_size / 40 - std::min(file_size / 40, so_far.bytes);
  return std::clamp(spare / 130, kLeastUsualWindow, kMostUsualWindow);
}

// A right guess takes the place of a later request, and a wrong one is paid for by requests saved before. Once the
// requests have outrun the weights all the same, a few guesses at least keep the round trips down.
size_t affordable_guesses(size_t weights, size_t repeated, uint64_t requests) {
  constexpr size_t kMost = 16, kWhenBehind = 2, kBehind = 5;
  if (requests > weights + kBehind) return kWhenBehind;
  // A long repeat seldom misleads, and may borrow.
  const uint64_t allowed = weights + (repeated >= 6 ? 3 : 0);
  return std::min({repeated, kMost, static_cast<size_t>(allowed - std::min(allowed, requests))});
}

// If bytes are scarce, the gaps between earlier weights tell how much to read at each guess.
std::vector<Range> windows_after(Weights weights, uint64_t file_size, const Traffic& so_far) {
  constexpr size_t kShortestRepeat = 3;
  const uint64_t usual = usual_window(file_size, so_far);
  const onnx::WeightPattern pattern(weights);
  uint64_t end = weights.back().end();
  if (pattern.length() < kShortestRepeat) return {{end, usual}};

  const auto window_before = [&](size_t step) {
    return usual >= kAmpleWindow ? usual : std::min(pattern.gap(step) + kHeaderSlack, kMostUsualWindow);
  };
  std::vector<Range> ranges = {{end, window_before(0)}};
  const size_t most = affordable_guesses(weights.size(), pattern.length(), so_far.requests);
  for (size_t step = 0; step < 2 * most && ranges.size() <= most; ++step) {
    end += pattern.gap(step) + pattern.size(step);
    if (end >= file_size) break;
    if (end >= ranges.back().end() + kHeaderSlack)
      ranges.push_back({end - kHeaderSlack, kHeaderSlack + window_before(step + 1)});
  }
  return ranges;
}

}  // namespace

std::vector<Range> choose_windows(const onnx::Wanted& wanted, uint64_t file_size, const Traffic& so_far) {
  const uint64_t start = wanted.start;
  std::vector<Range> ranges;
  if (wanted.weights.empty()) {
    ranges = {{start, window_before_weights(start, file_size)}};
  } else if (const uint64_t since_weight = start - wanted.weights.back().end(); since_weight > 0) {
    ranges = {{start, std::clamp(since_weight / 2, 4 * usual_window(file_size, so_far), kLargestWindow)}};
  } else {
    ranges = windows_after(wanted.weights, file_size, so_far);
  }
  uint64_t& length = ranges[0].length;
  if (wanted.likely_end > start) length = std::min(wanted.likely_end - start + length, kLargestWindow);
  length = std::max(length, wanted.end - start);
  return ranges;
}

}  // namespace weft::assessor
