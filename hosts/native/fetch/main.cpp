// weft-fetch LOCATION: downloads an http(s) URL or hf:owner/name/path into the cache, and prints the file's path.
// weft-fetch LOCATION NAME does the same for a file beside that one, and keeps the two side by side in the cache.
// weft-fetch --ranges LOCATION MOST_BYTES reads parts of those files, as ranges.h describes.
// It is a program of its own so that both hosts can call it, and so that weft itself does not need libcurl.

#include <fcntl.h>
#include <sys/file.h>

#include <cctype>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "native/beside.h"
#include "native/fetch/download.h"
#include "native/fetch/ranges.h"

namespace weft::fetch {
namespace {

namespace fs = std::filesystem;

std::string environment(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

fs::path cache_folder() {
  const std::string user_cache = environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache");
  return fs::absolute(environment("WEFT_DOWNLOADS", environment("WEFT_CACHE", user_cache + "/weft") + "/downloads"));
}

bool is_plain(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '_'; }

std::string percent_encoded(std::string_view path) {
  std::string encoded;
  for (const char c : path) {
    char escape[4];
    std::snprintf(escape, sizeof escape, "%%%02X", static_cast<unsigned char>(c));
    encoded += is_plain(c) || c == '/' ? std::string(1, c) : escape;
  }
  return encoded;
}

std::string hub_url(std::string_view path) {
  const size_t owner_end = path.find('/');
  const size_t name_end = owner_end == path.npos ? path.npos : path.find('/', owner_end + 1);
  if (name_end == path.npos || name_end + 1 == path.size()) {
    throw std::runtime_error("name a file in the repository, as in hf:owner/name/onnx/model.onnx");
  }
  std::string endpoint = environment("HF_ENDPOINT", "https://huggingface.co");
  if (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint + "/" + percent_encoded(path.substr(0, name_end)) + "/resolve/main" +
         percent_encoded(path.substr(name_end));
}

std::string_view without_query(std::string_view url) { return url.substr(0, url.find_first_of("?#")); }

// A folder for each URL, named by its FNV-1a hash, holds a file with a name that people recognise.
fs::path cache_path(std::string_view url) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : url) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  char folder[17];
  std::snprintf(folder, sizeof folder, "%016llx", static_cast<unsigned long long>(hash));

  const std::string_view path = without_query(url);
  std::string name(path.substr(path.rfind('/') + 1, 100));
  for (char& c : name) c = is_plain(c) ? c : '_';
  if (name.empty() || name.front() == '.') name.insert(0, "file");
  return cache_folder() / folder / name;
}

// Waits for any other process that is downloading into the folder. The lock ends with this process.
void lock(const fs::path& folder) { flock(open(folder.c_str(), O_RDONLY), LOCK_EX); }

void move_beside(Request& request, const fs::path& name) {
  if (!native::stays_beside(name)) throw std::runtime_error(name.string() + " lies outside the model's folder");
  request.url.resize(without_query(request.url).rfind('/') + 1);
  request.url += percent_encoded(name.lexically_normal().generic_string());
  request.destination.replace_filename(name.lexically_normal());
}

Request locate(std::string_view location, std::string_view neighbour) {
  Request request{.url = std::string(location)};
  if (location.starts_with("hf:")) {
    request.url = hub_url(location.substr(3));
    request.bearer_token = environment("HF_TOKEN");
  }
  request.destination = cache_path(request.url);
  if (!neighbour.empty()) move_beside(request, neighbour);
  return request;
}

fs::path fetch(std::string_view location, std::string_view neighbour) {
  const Request request = locate(location, neighbour);
  if (fs::exists(request.destination)) return request.destination;
  fs::create_directories(request.destination.parent_path());
  lock(request.destination.parent_path());
  if (!fs::exists(request.destination)) download(request);
  return request.destination;
}

}  // namespace
}  // namespace weft::fetch

int main(int argc, char** argv) {
  if (argc == 4 && std::string_view(argv[1]) == "--ranges") {
    const auto locate = [&](const std::string& name) { return weft::fetch::locate(argv[2], name); };
    weft::fetch::serve_ranges(locate, std::strtoull(argv[3], nullptr, 10));
    return 0;
  }
  if (argc != 2 && argc != 3) {
    std::fputs("usage: weft-fetch URL|hf:owner/name/path [NEIGHBOUR]\n", stderr);
    return 2;
  }
  try {
    std::puts(weft::fetch::fetch(argv[1], argc == 3 ? argv[2] : "").c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-fetch: %s: %s\n", argv[argc - 1], error.what());
    return 2;
  }
}
