#include "runtime/weights/weight_files.h"

#include "base/error.h"
#include "base/text.h"

namespace weft::runtime {

Task<onnx::FileRange> WeightFiles::locate(const onnx::Weight& weight, onnx::Files& files) {
  if (!opened_.contains(weight.location)) {
    const onnx::FileRange opened = co_await files.open(weight.location);
    opened_.emplace(weight.location, opened);
  }
  const onnx::FileRange file = opened_[weight.location];
  const uint64_t size = size_of(weight);
  if (weight.offset > file.length || size > file.length - weight.offset) {
    invalid("the weight {} ends at byte {} of {}, which has only {}; download it again", quote(weight.name),
            weight.offset + size, quote(weight.location.empty() ? files.name() : weight.location), file.length);
  }

  co_return onnx::FileRange{file.file, file.offset + weight.offset, size};
}

}  // namespace weft::runtime
