#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace weft::kernels {

inline bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// Unrolls the loops from 0 to one of the constants. A loop ends at the first `}` that is indented like its `for`.
std::string unroll(std::string_view wgsl, const std::map<std::string, int64_t, std::less<>>& constants);

// Appends the functions of wgsl/library_*.wgsl that the text calls.
std::string with_library(std::string wgsl);

}  // namespace weft::kernels
