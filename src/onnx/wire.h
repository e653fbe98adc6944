#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// The protobuf wire format, over a file of which only parts are in memory.
namespace weft::onnx {

// Runs of a file's bytes, in ascending order. The gaps between them are weights.
struct SparseBytes {
  struct Run {
    uint64_t offset = 0;
    std::vector<std::byte> bytes;
    uint64_t end() const { return offset + bytes.size(); }
  };
  std::vector<Run> runs;

  // From `offset` to the end of its run; empty in a gap.
  std::span<const std::byte> from(uint64_t offset) const;
};

enum class WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct Field;

// A range of the file. Iterating over it yields its fields.
struct Message {
  const SparseBytes* file = nullptr;
  uint64_t offset = 0;
  uint64_t length = 0;

  class Iterator;
  Iterator begin() const;
  uint64_t end() const { return offset + length; }

  std::span<const std::byte> bytes() const;
  // The last field of that number, which is the one that counts.
  std::optional<Field> find(uint32_t number) const;
  // These give protobuf's defaults for an absent field.
  int64_t integer(uint32_t number) const;
  std::string text(uint32_t number) const;
  Message message(uint32_t number) const;
  // Repeated fields. Numbers may be packed or not.
  std::vector<Message> messages(uint32_t number) const;
  std::vector<std::string> texts(uint32_t number) const;
  std::vector<int64_t> integers(uint32_t number) const;
  std::vector<float> floats(uint32_t number) const;
};

struct Field {
  uint32_t number = 0;
  WireType type = WireType::varint;
  Message payload;  // What follows the tag and any length.

  // These fail for a field of another wire type.
  Message message() const;
  std::string text() const;
  // Each of the varints, one or packed.
  std::vector<int64_t> integers() const;
};

// The most bytes that `read_field` looks at.
constexpr uint64_t kMaxFieldHeader = 20;
// The field at `offset`. Its payload may reach past the end of the message, which the caller checks.
Field read_field(const SparseBytes& file, uint64_t offset);
[[noreturn]] void damaged(uint64_t offset);

class Message::Iterator {
 public:
  explicit Iterator(const Message& message) : rest_(message) { read(); }
  const Field& operator*() const { return field_; }
  void operator++();
  bool operator!=(uint64_t end) const { return rest_.offset != end; }

 private:
  void read();

  Message rest_;
  Field field_;
};

inline Message::Iterator Message::begin() const { return Iterator(*this); }

}  // namespace weft::onnx
