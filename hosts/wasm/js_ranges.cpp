#include "js_ranges.h"

#include "abi.h"

namespace weft::wasm {

using Reply = assessor::RangeReader::Reply;

namespace js {

// Fills in the reply with weft_reply_set and weft_reply_add.
void WEFT_IMPORT(read_ranges)(uint32_t reader, const char* location, const assessor::Range* ranges, size_t count,
                              double most_bytes, Reply* reply, Signal* done);
void WEFT_IMPORT(close_ranges)(uint32_t reader);

}  // namespace js

JsRanges::~JsRanges() { js::close_ranges(id_); }

Task<Reply> JsRanges::read(std::string location, std::vector<assessor::Range> ranges) {
  Reply reply;
  Signal done;
  js::read_ranges(id_, location.c_str(), ranges.data(), ranges.size(), assessor::kMaxWholeFileBytes, &reply, &done);
  co_await done;
  co_return reply;
}

void WEFT_EXPORT(weft_js_reply_set)(Reply* reply, double file_size, bool ignores_ranges) {
  reply->file_size = static_cast<uint64_t>(file_size);
  reply->ignores_ranges = ignores_ranges;
}

// Returns the memory to fill.
std::byte* WEFT_EXPORT(weft_js_reply_add)(Reply* reply, size_t size) { return reply->pieces.emplace_back(size).data(); }

}  // namespace weft::wasm
