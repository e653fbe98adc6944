#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace weft::native {

inline std::string environment(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

// js/src/platform/node-records.ts finds the same one.
inline std::filesystem::path cache_folder() {
  return environment("WEFT_CACHE", environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache") + "/weft");
}

}  // namespace weft::native
