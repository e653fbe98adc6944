#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>

namespace weft::fetch {

struct ContentRange {
  int64_t first = 0, last = 0, total = 0;
};

// Reads "bytes FIRST-LAST/TOTAL". Gives nothing if that is malformed or leaves the total open.
inline std::optional<ContentRange> parse_content_range(const std::string& header) {
  std::istringstream text(header);
  std::string unit;
  char dash = 0, slash = 0;
  ContentRange range;
  if (!(text >> unit >> range.first >> dash >> range.last >> slash >> range.total)) return std::nullopt;
  const bool is_ordered = 0 <= range.first && range.first <= range.last && range.last < range.total;
  return dash == '-' && slash == '/' && is_ordered ? std::optional(range) : std::nullopt;
}

}  // namespace weft::fetch
