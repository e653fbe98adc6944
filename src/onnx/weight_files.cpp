#include "onnx/weight_files.h"

#include "base/error.h"
#include "base/text.h"

namespace weft::onnx {

Task<FileRange> WeightFiles::locate(const Weight& weight, Files& files) {
  if (!opened_.contains(weight.location)) {
    const FileRange opened = co_await files.open(weight.location);
    opened_.emplace(weight.location, opened);
  }
  const FileRange file = opened_[weight.location];
  const uint64_t size = size_in_bytes(weight);
  if (weight.offset > file.length || size > file.length - weight.offset) {
    invalid("the weight {} ends at byte {} of {}, which has only {}; download it again", quote(weight.name),
            weight.offset + size, quote(weight.location.empty() ? files.name() : weight.location), file.length);
  }

  co_return FileRange{file.file, file.offset + weight.offset, size};
}

Task<std::vector<FileRange>> WeightFiles::foresee(std::vector<const Weight*> weights, Files& files, Urgency urgency) {
  std::vector<FileRange> ranges;
  for (const Weight* weight : weights) {
    const FileRange range = co_await locate(*weight, files);
    ranges.push_back(range);
  }
  files.foresee(ranges, urgency);
  co_return ranges;
}

}  // namespace weft::onnx
