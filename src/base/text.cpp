#ifndef FMT_HEADER_ONLY
#define FMT_HEADER_ONLY
#endif
#include "base/text.h"

#include <fmt/format.h>

namespace weft {

std::string format_erased(fmt::string_view pattern, fmt::format_args args) { return fmt::vformat(pattern, args); }

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (static_cast<unsigned char>(c) < 0x20) {
      quoted += weft::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return weft::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (amount < 1024) return weft::format("{:.1f} {}", amount, unit);
    amount /= 1024;
  }
  return weft::format("{:.1f} TiB", amount);
}

}  // namespace weft
