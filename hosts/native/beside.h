#pragma once

#include <filesystem>

namespace weft::native {

// Whether a model's name for its external data stays within the model's folder. Only the name is judged, because
// the Hugging Face cache is made of symbolic links.
inline bool stays_beside(const std::filesystem::path& location) {
  const std::filesystem::path normal = location.lexically_normal();
  return !normal.empty() && !normal.has_root_path() && *normal.begin() != "..";
}

}  // namespace weft::native
