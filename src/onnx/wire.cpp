#include "onnx/wire.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace weft::onnx {
namespace {

// Consumes one varint from the front of `bytes`, which lie at about `offset`.
uint64_t take_varint(std::span<const std::byte>& bytes, uint64_t offset) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 10); ++i) {
    const auto byte = static_cast<uint64_t>(bytes[i]);
    value |= (byte & 0x7fU) << (7 * i);
    if (byte < 0x80U) {
      bytes = bytes.subspan(i + 1);
      return value;
    }
  }
  damaged(offset);
}

}  // namespace

void damaged(uint64_t offset) {
  invalid("the data is not ONNX, or is damaged near byte {}; download or export it again", offset);
}

std::span<const std::byte> SparseBytes::from(uint64_t offset) const {
  const auto run = std::ranges::upper_bound(runs, offset, {}, &Run::end);
  if (run == runs.end() || offset < run->offset) return {};
  return std::span(run->bytes).subspan(static_cast<size_t>(offset - run->offset));
}

Field read_field(const SparseBytes& file, uint64_t offset) {
  std::span<const std::byte> rest = file.from(offset);
  const uint64_t run_end = offset + rest.size();
  const uint64_t tag = take_varint(rest, offset);
  if (tag < 8 || tag > UINT32_MAX) damaged(offset);
  Field field{static_cast<uint32_t>(tag >> 3U), static_cast<WireType>(tag & 7U), {&file, run_end - rest.size(), 0}};
  switch (field.type) {
    case WireType::varint:
      take_varint(rest, offset);
      field.payload.length = run_end - rest.size() - field.payload.offset;
      return field;
    case WireType::fixed64:
    case WireType::fixed32:
      field.payload.length = field.type == WireType::fixed64 ? 8 : 4;
      return field;
    case WireType::delimited:
      field.payload.length = take_varint(rest, offset);
      field.payload.offset = run_end - rest.size();
      if (field.payload.length < 1ULL << 62U) return field;
  }
  damaged(offset);
}

void Message::Iterator::read() {
  if (rest_.length == 0) return;
  field_ = read_field(*rest_.file, rest_.offset);
  if (field_.payload.end() > rest_.end()) damaged(rest_.offset);
}

void Message::Iterator::operator++() {
  rest_ = {rest_.file, field_.payload.end(), rest_.end() - field_.payload.end()};
  read();
}

Message Field::message() const {
  if (type != WireType::delimited) damaged(payload.offset);
  return payload;
}

std::string Field::text() const {
  const std::span<const std::byte> bytes = message().bytes();
  return bytes.empty() ? std::string() : std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::vector<int64_t> Field::integers() const {
  std::span<const std::byte> rest = (type == WireType::varint ? payload : message()).bytes();
  std::vector<int64_t> values;
  while (!rest.empty()) values.push_back(static_cast<int64_t>(take_varint(rest, payload.offset)));
  return values;
}

std::span<const std::byte> Message::bytes() const {
  if (length == 0) return {};
  const std::span<const std::byte> rest = file->from(offset);
  if (rest.size() < length) damaged(offset);
  return rest.first(static_cast<size_t>(length));
}

std::optional<Field> Message::find(uint32_t number) const {
  std::optional<Field> last;
  for (const Field& field : *this) {
    if (field.number == number) last = field;
  }
  return last;
}

int64_t Message::integer(uint32_t number) const {
  const std::vector<int64_t> values = integers(number);
  return values.empty() ? 0 : values.back();
}

std::string Message::text(uint32_t number) const {
  const std::optional<Field> field = find(number);
  return field ? field->text() : std::string();
}

Message Message::message(uint32_t number) const {
  const std::optional<Field> field = find(number);
  return field ? field->message() : Message();
}

std::vector<Message> Message::messages(uint32_t number) const {
  std::vector<Message> values;
  for (const Field& field : *this) {
    if (field.number == number) values.push_back(field.message());
  }
  return values;
}

std::vector<std::string> Message::texts(uint32_t number) const {
  std::vector<std::string> values;
  for (const Field& field : *this) {
    if (field.number == number) values.push_back(field.text());
  }
  return values;
}

std::vector<int64_t> Message::integers(uint32_t number) const {
  std::vector<int64_t> values;
  for (const Field& field : *this) {
    if (field.number != number) continue;
    const std::vector<int64_t> more = field.integers();
    values.insert(values.end(), more.begin(), more.end());
  }
  return values;
}

std::vector<float> Message::floats(uint32_t number) const {
  std::vector<float> values;
  for (const Field& field : *this) {
    if (field.number != number) continue;
    const std::span<const std::byte> bytes =
        (field.type == WireType::fixed32 ? field.payload : field.message()).bytes();
    if (bytes.size() % sizeof(float) != 0) damaged(field.payload.offset);
    for (size_t i = 0; i < bytes.size(); i += sizeof(float))
      std::memcpy(&values.emplace_back(), &bytes[i], sizeof(float));
  }
  return values;
}

}  // namespace weft::onnx
