#include "assessor/reading/range_reader.h"

#include <algorithm>

namespace weft::assessor {
namespace {

class FilesReader final : public RangeReader {
 public:
  explicit FilesReader(std::shared_ptr<onnx::Files> files) : files_(std::move(files)) {}

  std::string name() const override { return files_->name(); }

  Task<Reply> read(std::string location, std::vector<Range> ranges) override {
    const onnx::FileRange file = co_await files_->open(location);
    Reply reply{.file_size = file.length};
    for (const Range& range : ranges) {
      const uint64_t start = std::min(range.offset, file.length);
      const onnx::FileRange part{file.file, file.offset + start, std::min(range.length, file.length - start)};
      Bytes& piece = reply.pieces.emplace_back(static_cast<size_t>(part.length));
      if (!piece.empty()) co_await files_->read(part, piece.data());
    }
    co_return reply;
  }

 private:
  std::shared_ptr<onnx::Files> files_;
};

}  // namespace

std::shared_ptr<RangeReader> reader_of(std::shared_ptr<onnx::Files> files) {
  return std::make_shared<FilesReader>(std::move(files));
}

}  // namespace weft::assessor
