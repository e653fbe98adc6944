#include "cli/io.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

namespace weft::cli {

void write_line(std::FILE* stream, std::string line) {
  // Any line may hold a model's names, which must not steer the terminal.
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; };
  std::ranges::replace_if(line, is_control, '?');
  line += '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
  std::fflush(stream);
}

std::string printable(std::string_view name) {
  const bool plain = std::ranges::none_of(name, [](unsigned char c) { return c < ' '; });
  return plain ? std::string(name) : quote(name);
}

std::vector<std::byte> read_file(const std::string& path) {
  constexpr size_t kFirstPieceBytes = 4096;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::vector<std::byte> bytes;
  size_t size = 0;
  while (file && size == bytes.size()) {
    bytes.resize(std::max(2 * size, kFirstPieceBytes));
    size += std::fread(bytes.data() + size, 1, bytes.size() - size, file.get());
  }
  if (!file || std::ferror(file.get()) != 0) bad_usage("cannot read {}: {}", quote(path), std::strerror(errno));
  bytes.resize(size);
  return bytes;
}

void write_file(const std::string& path, std::initializer_list<std::span<const std::byte>> pieces) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) bad_usage("cannot write {}: {}", quote(path), std::strerror(errno));
  const bool written = std::ranges::all_of(
      pieces, [&](auto piece) { return std::fwrite(piece.data(), 1, piece.size(), file) == piece.size(); });
  if (std::fclose(file) == 0 && written) return;
  const int cause = errno;
  std::error_code ignored;
  // The path may be that of a device or a pipe, which must stay.
  if (!std::filesystem::is_other(std::filesystem::symlink_status(path, ignored))) std::remove(path.c_str());
  bad_usage("cannot write {}: {}", quote(path), std::strerror(cause));
}

}  // namespace weft::cli
