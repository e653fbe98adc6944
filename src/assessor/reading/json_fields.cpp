#include "assessor/reading/json_fields.h"

#include <algorithm>

namespace weft::assessor {
namespace {

// From an opening quote to just past the closing one. Escapes are of no use in the names wanted, and stay as they are.
std::string take_string(std::string_view text, size_t& at) {
  const size_t start = ++at;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::string(text.substr(start, at++ - start));
}

}  // namespace

std::vector<JsonField> json_fields(std::string_view text) {
  constexpr std::string_view kSeparators = "{}[],: \t\r\n";
  constexpr size_t kLongestKey = 64;
  std::vector<JsonField> fields;
  std::vector<std::string> parents = {""};
  std::string key, latest;
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (kSeparators.find(c) != std::string_view::npos) {
      if (c == ':') key = latest.substr(0, kLongestKey);
      if (c == '{' || c == '[') parents.push_back(key.empty() ? parents.back() : std::exchange(key, {}));
      if ((c == '}' || c == ']') && parents.size() > 1) parents.pop_back();
      ++at;
      continue;
    }
    const size_t start = at;
    if (c != '"') at = std::min(text.find_first_of(kSeparators, at), text.size());
    latest = c == '"' ? take_string(text, at) : std::string(text.substr(start, at - start));
    if (!key.empty()) fields.push_back({parents.back(), std::exchange(key, {}), latest});
  }
  return fields;
}

Task<std::vector<JsonField>> read_json_fields(RangeReader& reader, std::string location) {
  constexpr uint64_t kMostBytes = 4U << 20U;
  const std::vector<Range> start = {{0, kMostBytes}};
  const RangeReader::Reply reply = co_await reader.read(std::move(location), start);
  if (reply.pieces.empty()) co_return {};
  const Bytes& bytes = reply.pieces[0];
  co_return json_fields({reinterpret_cast<const char*>(bytes.data()), std::min<size_t>(bytes.size(), kMostBytes)});
}

}  // namespace weft::assessor
