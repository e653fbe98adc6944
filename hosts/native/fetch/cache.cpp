#include "native/fetch/cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <vector>

namespace weft::fetch {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() { return fs::absolute(environment("WEFT_DOWNLOADS", native::cache_folder() / "downloads")); }

// FNV-1a.
std::string hash_of(std::string_view url) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : url) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  char digits[17];
  std::snprintf(digits, sizeof digits, "%016llx", static_cast<unsigned long long>(hash));
  return digits;
}

std::string read_record(const fs::path& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

void write_record(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path) << text << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

bool have_same_bytes(const fs::path& a, const fs::path& b) {
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream first(a, std::ios::binary), second(b, std::ios::binary);
  return std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

// Relative to the folder.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(folder));
  }
  return names;
}

}  // namespace

CachedModel::CachedModel(Address address)
    : address_(std::move(address)),
      name_(address_.file_name()),
      folder_(cache_folder() / hash_of(address_.url)),
      records_(folder_.string() + ".records") {}

fs::path CachedModel::fetch() {
  if (has(name_) && !fs::exists(records_ / "unchecked")) return folder_ / name_;
  lock();
  if (has(name_) && settle()) return folder_ / name_;
  const Downloaded downloaded = download(request_for(name_));
  drop_files();
  write_record(records_ / "commit", address_.repository().empty() ? "" : downloaded.commit);
  keep(name_, downloaded);
  return folder_ / name_;
}

fs::path CachedModel::fetch_beside(const fs::path& name) {
  const fs::path normal = name.lexically_normal();
  const Request request = request_for(normal);
  if (has(normal)) return folder_ / normal;
  lock();
  if (has(normal)) return folder_ / normal;
  // This comes first, since the model may have changed so that it has no such file any more.
  if (read_record(records_ / "commit").empty()) write_record(records_ / "unchecked", "");
  const Downloaded downloaded = download(request);
  keep(normal, downloaded);
  if (fs::exists(records_ / "unchecked")) write_record(records_ / "unchecked", normal.string());
  return folder_ / normal;
}

fs::path CachedModel::check() {
  if (fs::exists(records_ / "unchecked")) lock();
  if (!fs::exists(folder_ / name_) || !settle())
    throw std::runtime_error("it changed on the server while its external data was downloaded");
  return folder_ / name_;
}

bool CachedModel::has(const fs::path& name) const {
  return fs::exists(folder_ / name) && !fs::exists(records_ / "doubtful" / name);
}

// Waits for any other process that is downloading into the folder. The lock ends with this process.
void CachedModel::lock() const {
  fs::create_directories(folder_);
  flock(open(folder_.c_str(), O_RDONLY), LOCK_EX);
}

Address CachedModel::address_of(const fs::path& name) const {
  return name == name_ ? address_ : address_.at(read_record(records_ / "commit")).beside(name);
}

Request CachedModel::request_for(const fs::path& name) const {
  return {address_of(name), records_ / "parts" / name, records_ / "versions" / name,
          name == name_ && name.extension() == ".onnx"};
}

void CachedModel::keep(const fs::path& name, const Downloaded& downloaded) const {
  if (downloaded.is_doubtful) write_record(records_ / "doubtful" / name, "");
  fs::create_directories((folder_ / name).parent_path());
  fs::rename(records_ / "parts" / name, folder_ / name);
  if (!downloaded.is_doubtful) fs::remove(records_ / "doubtful" / name);
}

bool CachedModel::is_current(const fs::path& name) const {
  const std::string version = read_record(records_ / "versions" / name);
  if (!version.empty() && version == current_version(address_of(name))) return true;
  // Mirrors may have names of their own for the same bytes.
  const Request again{address_of(name), records_ / "again", records_ / "again-version"};
  fs::remove(again.partial);
  download(again);
  const bool is_same = have_same_bytes(again.partial, folder_ / name);
  fs::remove(again.partial);
  return is_same;
}

// If the earlier files are still current, the latest was served beside them. Otherwise all go.
bool CachedModel::settle() const {
  if (!fs::exists(records_ / "unchecked")) return true;
  const fs::path latest = read_record(records_ / "unchecked");
  const auto is_sound = [&](const fs::path& name) {
    const bool is_known = fs::exists(records_ / "versions" / name);
    return name == name_ || name == latest || (is_known && is_current(name));
  };
  const bool is_settled = is_current(name_) && std::ranges::all_of(files_in(folder_), is_sound);
  if (!is_settled) drop_files();
  fs::remove(records_ / "unchecked");
  return is_settled;
}

// A model that is downloaded anew may be of another revision than the files beside it.
void CachedModel::drop_files() const {
  for (const fs::path& name : files_in(folder_)) fs::remove(folder_ / name);
  for (const fs::path& name : files_in(records_ / "parts")) {
    if (name != name_) fs::remove(records_ / "parts" / name);
  }
  fs::remove(records_ / "unchecked");
}

}  // namespace weft::fetch
