#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

std::string format_erased(fmt::string_view pattern, fmt::format_args args);

// fmt::format, without making every file compile fmt's implementation. It is an object, not a function, so that a
// std::string argument cannot bring in std::format instead.
inline constexpr auto format = []<class... Args>(fmt::format_string<Args...> pattern, Args&&... args) {
  return format_erased(pattern.get(), fmt::make_format_args(args...));
};

template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += show(item);
    first = false;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return format("{}", item); });
}

// Users' text in double quotes, with control characters escaped as in JSON.
std::string quote(std::string_view text);

// "1.5 MiB".
std::string format_bytes(uint64_t bytes);

}  // namespace weft
