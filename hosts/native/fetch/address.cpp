#include "native/fetch/address.h"

#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "native/beside.h"

namespace weft::fetch {
namespace {

constexpr std::string_view kResolve = "/resolve/";
constexpr size_t kNowhere = std::string_view::npos;

bool is_plain(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '_'; }

// Leaves the characters of `kept` as they are.
std::string percent_encoded(std::string_view text, std::string_view kept = "/") {
  std::string encoded;
  for (const char c : text) {
    char escape[4];
    std::snprintf(escape, sizeof escape, "%%%02X", static_cast<unsigned char>(c));
    encoded += is_plain(c) || kept.find(c) != kNowhere ? std::string(1, c) : escape;
  }
  return encoded;
}

std::string_view without_query(std::string_view url) { return url.substr(0, url.find_first_of("?#")); }

// Where the text's first `count` segments end.
size_t end_of_segments(std::string_view text, int count) {
  size_t end = text.find('/');
  for (int i = 1; i < count && end != kNowhere; ++i) end = text.find('/', end + 1);
  return end;
}

std::string hub_url(std::string_view path) {
  const size_t at = path.substr(0, end_of_segments(path, 2)).find('@');
  const std::string_view named = at == kNowhere ? "" : path.substr(at + 1);
  const bool has_slashes = named.starts_with("refs/pr/") || named.starts_with("refs/convert/");
  const size_t end = end_of_segments(path, has_slashes ? 4 : 2);
  if (end == kNowhere || end + 1 == path.size() || (at != kNowhere && (at < path.find('/') || at + 1 == end))) {
    throw std::runtime_error(
        "name a file in the repository, as in hf:owner/name/model.onnx or hf:owner/name@revision/model.onnx");
  }
  std::string endpoint = environment("HF_ENDPOINT", "https://huggingface.co");
  if (endpoint.ends_with('/')) endpoint.pop_back();
  const std::string revision = at == kNowhere ? "main" : percent_encoded(named.substr(0, end - at - 1), "%");
  return endpoint + "/" + percent_encoded(path.substr(0, std::min(at, end))) + std::string(kResolve) + revision +
         percent_encoded(path.substr(end));
}

// Where a hub's address has kResolve: after the host, the owner and the name.
size_t find_resolve(std::string_view url) { return without_query(url).find(kResolve, end_of_segments(url, 5)); }

}  // namespace

Address Address::parse(std::string_view location) {
  if (!location.starts_with("hf:")) return {std::string(location)};
  return {hub_url(location.substr(3)), environment("HF_TOKEN"), true};
}

Address Address::beside(const std::filesystem::path& name) const {
  if (!native::stays_beside(name)) throw std::runtime_error(name.string() + " lies outside the model's folder");
  Address other = *this;
  other.url.resize(without_query(url).rfind('/') + 1);
  other.url += percent_encoded(name.lexically_normal().generic_string());
  return other;
}

Address Address::at(const std::string& commit) const {
  Address pinned = *this;
  if (commit.empty() || find_resolve(url) == kNowhere) return pinned;
  const size_t start = find_resolve(url) + kResolve.size();
  pinned.url.replace(start, url.find('/', start) - start, commit);
  return pinned;
}

Address Address::listing() const {
  const std::string page = repository();
  if (page.empty()) throw std::runtime_error("that is no address on a hub");
  const size_t owner = page.rfind('/', page.rfind('/') - 1), revision = page.size() + kResolve.size();
  Address listed = *this;
  listed.url = page.substr(0, owner) + "/api/models" + page.substr(owner) + "/revision/" +
               url.substr(revision, url.find('/', revision) - revision);
  return listed;
}

std::string Address::repository() const {
  return find_resolve(url) == kNowhere ? "" : url.substr(0, find_resolve(url));
}

std::string Address::file_name() const {
  const std::string_view path = without_query(url);
  std::string name(path.substr(path.rfind('/') + 1, 100));
  for (char& c : name) c = is_plain(c) ? c : '_';
  if (name.empty() || name.front() == '.') name.insert(0, "file");
  return name;
}

}  // namespace weft::fetch
