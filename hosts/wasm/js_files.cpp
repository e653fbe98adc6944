#include "js_files.h"

#include "abi.h"

namespace weft::wasm {

JsFiles::~JsFiles() { js::close_files(id_); }

Task<onnx::FileRange> JsFiles::open(std::string location) {
  std::array<double, 2> result{};
  Signal done;
  js::open_file(id_, location.c_str(), result.data(), &done);
  co_await done;
  co_return onnx::FileRange{static_cast<onnx::FileId>(result[0]), 0, static_cast<uint64_t>(result[1])};
}

Task<> JsFiles::read(onnx::FileRange range, std::byte* destination) {
  Signal done;
  js::read_file(id_, range.file, static_cast<double>(range.offset), static_cast<double>(range.length), destination,
                &done);
  co_await done;
}

void JsFiles::foresee(std::span<const onnx::FileRange> ranges, onnx::Urgency urgency) {
  // js/src/core/records.ts reads them as it reads ranges of buffers.
  static_assert(sizeof(onnx::FileRange) == 24 && offsetof(onnx::FileRange, offset) == 8);
  js::foresee_reads(id_, ranges.data(), ranges.size(), urgency == onnx::Urgency::at_once);
}

void JsFiles::keep_only(std::span<const onnx::FileRange> ranges) { js::keep_only(id_, ranges.data(), ranges.size()); }

}  // namespace weft::wasm
