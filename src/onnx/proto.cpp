#include "onnx/proto.h"

#include "onnx/schema.h"

namespace weft::onnx {

void Proto::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes_.push_back(static_cast<std::byte>(value | 0x80U));
  bytes_.push_back(static_cast<std::byte>(value));
}

Proto& Proto::raw(uint32_t field, std::span<const std::byte> payload, WireType type) {
  varint(uint64_t{field} << 3U | static_cast<uint64_t>(type));
  if (type == WireType::delimited) varint(payload.size());
  bytes_.insert(bytes_.end(), payload.begin(), payload.end());
  return *this;
}

Proto& Proto::integer(uint32_t field, int64_t value) {
  raw(field, {}, WireType::varint).varint(static_cast<uint64_t>(value));
  return *this;
}

Proto& Proto::real(uint32_t field, float value) {
  return raw(field, std::as_bytes(std::span(&value, 1)), WireType::fixed32);
}

Proto& Proto::append(const Proto& fields) {
  bytes_.insert(bytes_.end(), fields.bytes_.begin(), fields.bytes_.end());
  return *this;
}

Proto entry_proto(std::string_view key, std::string_view value) {
  return Proto().text(StringStringEntryProto::key, key).text(StringStringEntryProto::value, value);
}

}  // namespace weft::onnx
