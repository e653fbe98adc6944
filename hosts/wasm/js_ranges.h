#pragma once

#include "assessor/reading/range_reader.h"

namespace weft::wasm {

// The core's side of RemoteRanges in js/src/files.
class JsRanges final : public assessor::RangeReader {
 public:
  JsRanges(uint32_t id, std::string name) : id_(id), name_(std::move(name)) {}
  JsRanges(const JsRanges&) = delete;
  JsRanges& operator=(const JsRanges&) = delete;
  ~JsRanges() override;

  std::string name() const override { return name_; }
  Task<Reply> read(std::string location, std::vector<assessor::Range> ranges) override;

 private:
  uint32_t id_;
  std::string name_;
};

}  // namespace weft::wasm
