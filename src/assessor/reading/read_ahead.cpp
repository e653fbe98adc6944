#include "assessor/reading/read_ahead.h"

#include <algorithm>

#include "assessor/reading/byte_windows.h"

namespace weft::assessor {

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
    fetched_.add(ranges[i].offset, std::move(reply.pieces[i]));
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

Task<Bytes> ReadAhead::supply(const onnx::Wanted& wanted) {
  if (Bytes held = fetched_.take(wanted.start); !held.empty()) co_return held;
  co_await fetch(choose_windows(wanted, size_, traffic_));
  co_return fetched_.take(wanted.start);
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
