#pragma once

#include <algorithm>
#include <string_view>

namespace weft::assessor {

inline bool is_remote(std::string_view location) {
  return location.starts_with("hf:") || location.starts_with("http://") || location.starts_with("https://");
}

// A host opens hf:owner/name[@revision] as that repository's config.json, and gives the hub's list of its files at this
// location.
constexpr const char* kListing = "/";

inline bool is_repository(std::string_view location) {
  const bool has_long_revision = location.find("@refs/") != std::string_view::npos;
  return location.starts_with("hf:") && std::ranges::count(location, '/') == (has_long_revision ? 3 : 1);
}

}  // namespace weft::assessor
