#pragma once

#include <cstddef>
#include <cstdio>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace weft::cli {

void write_line(std::FILE* stream, std::string line);

// A line of results, on standard output.
template <class... Args>
void show(fmt::format_string<Args...> pattern, Args&&... args) {
  write_line(stdout, format(pattern, std::forward<Args>(args)...));
}

// A line about progress or trouble, on standard error.
template <class... Args>
void note(fmt::format_string<Args...> pattern, Args&&... args) {
  write_line(stderr, format(pattern, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void bad_usage(fmt::format_string<Args...> pattern, Args&&... args) {
  fail(ErrorKind::bad_input, pattern, std::forward<Args>(args)...);
}

// A name from a model as it stands, or quoted if it could upset a terminal.
std::string printable(std::string_view name);

std::vector<std::byte> read_file(const std::string& path);
// Leaves no partial file behind.
void write_file(const std::string& path, std::initializer_list<std::span<const std::byte>> pieces);

}  // namespace weft::cli
