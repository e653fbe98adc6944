#pragma once

#include <memory>
#include <vector>

#include "assessor/reading/locations.h"
#include "onnx/files.h"

namespace weft::assessor {

using Bytes = std::vector<std::byte>;

struct Range {
  uint64_t offset = 0, length = 0;
  uint64_t end() const { return offset + length; }
};

// A host takes a file up to this size from a server that ignores ranges.
constexpr uint64_t kMaxWholeFileBytes = 32U << 20U;

// Parts of a model's files, from wherever the host finds them.
class RangeReader {
 public:
  struct Reply {
    uint64_t file_size = 0;
    // One for each range, cut short where the file ends.
    std::vector<Bytes> pieces;
    // Then the only piece is the whole file, or there is none if that is too large.
    bool ignores_ranges = false;
  };

  virtual ~RangeReader() = default;
  // The model's path or URL.
  virtual std::string name() const = 0;
  // One round trip, with a request for each range. `location` is as for Files::open. Fails with ErrorKind::bad_model.
  virtual Task<Reply> read(std::string location, std::vector<Range> ranges) = 0;
  // Downloads the whole model for later reads, if the host has somewhere to keep it.
  virtual Task<bool> download() { co_return false; }
};

std::shared_ptr<RangeReader> reader_of(std::shared_ptr<onnx::Files> files);

}  // namespace weft::assessor
