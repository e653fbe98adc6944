#pragma once

#include <string_view>

#include "onnx/wire.h"

namespace weft::onnx {

// A protobuf message being written.
class Proto {
 public:
  Proto& integer(uint32_t field, int64_t value);
  Proto& real(uint32_t field, float value);
  Proto& text(uint32_t field, std::string_view value) { return raw(field, std::as_bytes(std::span(value))); }
  Proto& message(uint32_t field, const Proto& value) { return raw(field, value.bytes_); }
  // A payload that is encoded already.
  Proto& raw(uint32_t field, std::span<const std::byte> payload, WireType type = WireType::delimited);
  Proto& append(const Proto& fields);

  const std::vector<std::byte>& bytes() const { return bytes_; }

 private:
  void varint(uint64_t value);

  std::vector<std::byte> bytes_;
};

// A StringStringEntryProto.
Proto entry_proto(std::string_view key, std::string_view value);

}  // namespace weft::onnx
