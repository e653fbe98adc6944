#pragma once

#include "assessor/reading/range_reader.h"
#include "assessor/report.h"
#include "onnx/skim.h"
#include "onnx/windows.h"

namespace weft::assessor {

// Reads a model's graph and small tensors in few bytes and few round trips.
class ReadAhead {
 public:
  ReadAhead(std::shared_ptr<RangeReader> reader, std::function<void()> check_abort)
      : reader_(std::move(reader)), check_abort_(std::move(check_abort)) {}

  Task<onnx::SparseBytes> skim();
  // Small parts of an external file, sorted by offset. Neighbours share a request.
  Task<std::vector<Bytes>> gather(std::string location, std::vector<Range> ranges);

  uint64_t model_size() const { return size_; }
  const Traffic& traffic() const { return traffic_; }
  bool server_ignores_ranges() const { return ignores_ranges_; }

 private:
  Task<RangeReader::Reply> request(std::string location, std::vector<Range> ranges);
  Task<> fetch(std::vector<Range> ranges);
  Task<Bytes> supply(const onnx::Wanted& wanted);

  std::shared_ptr<RangeReader> reader_;
  std::function<void()> check_abort_;
  onnx::Windows fetched_;
  uint64_t size_ = 0;
  Traffic traffic_;
  bool ignores_ranges_ = false, is_downloaded_ = false;
};

}  // namespace weft::assessor
