#include "assessor/read_ahead.h"

#include <algorithm>

namespace weft::assessor {
namespace {

constexpr uint64_t kFirstWindow = 256 << 10;
constexpr uint64_t kLargestWindow = 4 << 20;

struct Repeat {
  size_t period = 0, length = 0;
};

// The longest run of sizes that ends the list and has come before.
Repeat find_repeat(std::span<const onnx::Message> weights) {
  constexpr size_t kLongest = 64;
  const size_t last = weights.size() - 1;
  Repeat best;
  for (size_t period = 1; period <= std::min(last, kLongest); ++period) {
    size_t length = 0;
    while (length + period <= last && length < kLongest &&
           weights[last - length].length == weights[last - length - period].length)
      ++length;
    if (length > best.length) best = {period, length};
  }
  return best;
}

}  // namespace

Task<RangeReader::Reply> ReadAhead::request(std::string location, std::vector<Range> ranges) {
  check_abort_();
  RangeReader::Reply reply = co_await reader_->read(location, ranges);
  ignores_ranges_ |= reply.ignores_ranges;
  if (is_downloaded_ && location.empty()) co_return reply;
  ++traffic_.round_trips;
  traffic_.requests += ranges.size();
  for (const Bytes& piece : reply.pieces) traffic_.bytes += piece.size();
  co_return reply;
}

Task<> ReadAhead::fetch(std::vector<Range> ranges) {
  RangeReader::Reply reply = co_await request("", ranges);
  if (reply.ignores_ranges && reply.pieces.empty()) {
    is_downloaded_ = co_await reader_->download();
    if (!is_downloaded_) {
      invalid(
          "the server ignores range requests, so reading the graph would download all the weights; serve a "
          "weightless copy, or download the file and assess that");
    }
    reply = co_await request("", ranges);
    traffic_.bytes += reply.file_size;
  }
  if (size_ != 0 && reply.file_size != size_) invalid("the file changed while it was read; try again");
  size_ = reply.file_size;
  if (reply.ignores_ranges) ranges = {{0, size_}};
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (i >= reply.pieces.size() || reply.pieces[i].size() != std::min(ranges[i].end(), size_) - ranges[i].offset)
      invalid("the server sent the wrong part of the file; try again");
    fetched_[ranges[i].offset] = std::move(reply.pieces[i]);
  }
}

Task<onnx::SparseBytes> ReadAhead::skim() {
  // The first request is made before the size is known, so only a name can say that the whole file is wanted.
  const bool is_copy = reader_->name().find(".weightless.") != std::string::npos;
  std::vector<Range> first = {{0, is_copy ? kMaxWholeFileBytes : kFirstWindow}};
  co_await fetch(std::move(first));
  const onnx::Supply from_here = [this](const onnx::Wanted& wanted) { return supply(wanted); };
  co_return co_await onnx::skim(size_, from_here);
}

// Too short a window costs a round trip, and too long a one wastes bytes. The aim is to read 2.5% of the file at most.
uint64_t ReadAhead::next_window(const onnx::Wanted& wanted) {
  if (wanted.weights.empty()) {
    if (size_ <= kLargestWindow / 2) return size_;
    return std::clamp(std::max(size_ / 400, wanted.start / 8), kFirstWindow / 2, kLargestWindow);
  }
  if (wanted.start == wanted.weights.back().end()) {
    // A few small tensors and a header usually come next, and a hundred more weights may share the bytes left.
    const uint64_t spare = size_ / 40 - std::min(size_ / 40, traffic_.bytes);
    window_ = std::clamp<uint64_t>(spare / 130, 2400, 20 << 10);
  } else {
    window_ = std::clamp<uint64_t>(2 * window_, 16 << 10, kLargestWindow);
  }
  if (wanted.likely_end <= wanted.start) return window_;
  return std::min(wanted.likely_end - wanted.start + window_, kLargestWindow);
}

// Layers repeat, so the distances between earlier weights tell where the next headers are. A right guess takes the
// place of a later request. A wrong one is paid for by requests saved before, so they never outnumber the weights by
// much.
void ReadAhead::add_guesses(std::span<const onnx::Message> weights, std::vector<Range>& ranges) const {
  constexpr uint64_t kSlack = 256;  // Names differ in length.
  constexpr size_t kMostGuesses = 16;
  const Repeat repeat = find_repeat(weights);
  // A long repeat seldom misleads, and may borrow.
  const uint64_t allowed = weights.size() + (repeat.length >= 6 ? 3 : 0);
  if (repeat.length < 3 || traffic_.bytes > size_ / 50 || allowed <= traffic_.requests) return;
  const size_t most = std::min({repeat.length, kMostGuesses, static_cast<size_t>(allowed - traffic_.requests)});
  uint64_t end = weights.back().end();
  for (size_t step = 0; step < 2 * most && ranges.size() <= most; ++step) {
    const size_t twin = weights.size() - repeat.period + step % repeat.period;
    end += weights[twin].end() - weights[twin - 1].end();
    if (end >= size_) return;
    if (end >= ranges.back().end() + kSlack) ranges.push_back({end - kSlack, window_ + kSlack});
  }
}

Task<Bytes> ReadAhead::supply(const onnx::Wanted& wanted) {
  std::erase_if(fetched_, [&](const auto& part) { return part.first + part.second.size() <= wanted.start; });
  if (fetched_.empty() || fetched_.begin()->first > wanted.start) {
    std::vector<Range> ranges = {{wanted.start, std::max(wanted.end - wanted.start, next_window(wanted))}};
    if (!wanted.weights.empty() && wanted.start == wanted.weights.back().end()) add_guesses(wanted.weights, ranges);
    co_await fetch(std::move(ranges));
  }
  const auto part = fetched_.extract(fetched_.begin());
  co_return Bytes(part.mapped().begin() + static_cast<std::ptrdiff_t>(wanted.start - part.key()), part.mapped().end());
}

Task<std::vector<Bytes>> ReadAhead::gather(std::string location, std::vector<Range> ranges) {
  constexpr uint64_t kLargestGap = 16 << 10;
  std::vector<Range> merged;
  for (const Range& range : ranges) {
    if (merged.empty() || range.offset > merged.back().end() + kLargestGap) merged.push_back(range);
    merged.back().length = std::max(merged.back().end(), range.end()) - merged.back().offset;
  }
  const RangeReader::Reply reply = co_await request(location, merged);
  if (reply.ignores_ranges) merged = {{0, reply.file_size}};

  std::vector<Bytes> parts;
  size_t at = 0;
  for (const Range& range : ranges) {
    while (at < merged.size() && merged[at].end() < range.end()) ++at;
    if (at >= reply.pieces.size() || reply.pieces[at].size() < range.end() - merged[at].offset)
      invalid("cannot read bytes {} to {} of {}", range.offset, range.end(), quote(location));
    const auto first = reply.pieces[at].begin() + static_cast<std::ptrdiff_t>(range.offset - merged[at].offset);
    parts.emplace_back(first, first + static_cast<std::ptrdiff_t>(range.length));
  }
  co_return parts;
}

}  // namespace weft::assessor
