#include "native/fetch/ranges.h"

#include <algorithm>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "assessor/reading/locations.h"
#include "native/fetch/content_range.h"
#include "native/fetch/exchange.h"

namespace weft::fetch {
namespace {

constexpr long kMaxConnections = 8;

// One range of a file, and the exchange that fetches it.
struct Part {
  uint64_t offset = 0, length = 0, most_bytes = 0;
  std::string bytes;
  bool is_too_large = false;
  CURLcode code = CURLE_OK;
  std::optional<Exchange> http;

  void prepare(const Address& address, const std::string& shortcut) {
    bytes.clear();
    is_too_large = false;
    http.emplace(address, shortcut);
    http->set(CURLOPT_RANGE, (std::to_string(offset) + "-" + std::to_string(offset + length - 1)).c_str());
    http->set(CURLOPT_WRITEFUNCTION, &Part::on_data);
    http->set(CURLOPT_WRITEDATA, this);
    http->set(CURLOPT_PRIVATE, this);
  }

  long status() const { return http->status(); }

  uint64_t file_size() const {
    if (status() == kOk) return bytes.size();
    if (status() == kRangeNotSatisfiable && offset == 0) return 0;
    const std::optional<ContentRange> range = parse_content_range(http->header("Content-Range"));
    if (range && static_cast<uint64_t>(range->first) == offset) return static_cast<uint64_t>(range->total);
    throw std::runtime_error("the server sent the wrong part of the file");
  }

  std::optional<Failure> failure() const {
    if (is_too_large && status() == kOk) return std::nullopt;
    const bool is_wanted = status() == kOk || status() == kPartialContent || status() == kRangeNotSatisfiable;
    if (code != CURLE_OK || !is_wanted) return http->failure(code);
    const std::optional<ContentRange> range = parse_content_range(http->header("Content-Range"));
    if (status() == kPartialContent && range && std::ssize(bytes) <= range->last - range->first)
      return Failure{"the reply ended early"};
    return std::nullopt;
  }

  static size_t on_data(char* data, size_t /*one*/, size_t count, void* context) {
    Part& self = *static_cast<Part*>(context);
    const auto announced =
        static_cast<uint64_t>(std::max<curl_off_t>(self.http->info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T), 0));
    self.is_too_large =
        std::max<uint64_t>(announced, self.bytes.size() + count) > std::max(self.most_bytes, self.length);
    if (self.is_too_large) return CURL_WRITEFUNC_ERROR;
    self.bytes.append(data, count);
    return count;
  }
};

// What is known of one file on the server.
struct RemoteFile {
  std::string version;
  bool is_redirected = false;
  // Where a request without a range is redirected to, or "" if there is no such way. The address that a range leads to
  // may be signed for it alone. One that has served may expire, and is then looked up again.
  std::optional<std::string> shortcut;
  bool has_shortcut_served = false;
};

class Client {
 public:
  explicit Client(std::string location)
      : location_(std::move(location)), is_repository_(assessor::is_repository(location_)) {
    if (is_repository_) location_ += "/config.json";
    curl_multi_setopt(multi_.get(), CURLMOPT_MAX_HOST_CONNECTIONS, kMaxConnections);
  }

  void read(const std::string& name, std::list<Part>& parts) {
    fetch(name, parts);
    if (name.empty() || !commit_.empty() || files_[""].version.empty()) return;
    // External data belongs to the model if that is still the one that was read.
    std::list<Part> first_byte(1);
    first_byte.front().length = 1;
    fetch("", first_byte);
  }

 private:
  Address address_of(const std::string& name) const {
    const Address model = Address::parse(location_).at(commit_);
    return name.empty() ? model : name == assessor::kListing ? model.listing() : model.beside(name);
  }

  static std::string find_shortcut(const Address& address) {
    Exchange http(address);
    http.set(CURLOPT_NOBODY, 1L);
    const bool is_found = curl_easy_perform(http.handle()) == CURLE_OK && http.status() == kOk;
    return is_found && http.info<long>(CURLINFO_REDIRECT_COUNT) > 0 ? http.info<char*>(CURLINFO_EFFECTIVE_URL) : "";
  }

  void fetch(const std::string& name, std::list<Part>& parts) {
    const Address address = address_of(name);
    RemoteFile& file = files_[name];
    if (file.is_redirected && !file.shortcut) file.shortcut = find_shortcut(address);
    std::vector<Part*> pending;
    for (Part& part : parts) pending.push_back(&part);
    for (Patience patience(has_answered_);;) {
      const std::string shortcut = file.shortcut.value_or("");
      for (Part* part : pending) part->prepare(address, shortcut);
      perform(pending);
      if (pending.front()->status() != 0) patience.note_answer();
      if (std::erase_if(pending, [](const Part* part) { return !part->failure(); }) > 0) {
        patience.note_progress();
        file.has_shortcut_served = !shortcut.empty();
      }
      if (pending.empty()) break;
      const Failure failure = gravest(pending);
      if (failure.kind != Failure::Kind::lasting || shortcut.empty()) {
        patience.wait_after(failure);
      } else {
        file.shortcut = std::exchange(file.has_shortcut_served, false) ? std::nullopt : std::optional<std::string>("");
      }
    }
    has_answered_ = true;
    for (const Part& part : parts) note_reply(file, *part.http);
    if ((name.empty() || is_repository_) && commit_.empty() && !address.repository().empty())
      commit_ = parts.front().http->commit();
  }

  static Failure gravest(const std::vector<Part*>& failed) {
    std::vector<Failure> failures;
    failures.reserve(failed.size());
    for (const Part* part : failed) failures.push_back(*part->failure());
    return std::ranges::max(failures, {}, [](const Failure& failure) {
      return std::pair(failure.kind == Failure::Kind::lasting, failure.asked_seconds);
    });
  }

  static void note_reply(RemoteFile& file, const Exchange& http) {
    file.is_redirected |= http.info<long>(CURLINFO_REDIRECT_COUNT) > 0;
    const std::string version = http.version();
    if (file.version.empty()) file.version = version;
    if (!version.empty() && version != file.version)
      throw std::runtime_error("it changed on the server while it was read");
  }

  void perform(const std::vector<Part*>& parts) {
    for (const Part* part : parts) curl_multi_add_handle(multi_.get(), part->http->handle());
    for (int running = 1; running > 0;) {
      if (curl_multi_perform(multi_.get(), &running) != CURLM_OK) throw std::runtime_error("libcurl failed");
      if (running > 0) curl_multi_poll(multi_.get(), nullptr, 0, 1000, nullptr);
    }
    for (int left = 0; const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);) {
      Part* part = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &part);
      part->code = message->data.result;
    }
    for (const Part* part : parts) curl_multi_remove_handle(multi_.get(), part->http->handle());
  }

  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::string location_, commit_;
  bool is_repository_, has_answered_ = false;
  std::map<std::string, RemoteFile> files_;  // By name.
};

void send(const std::string& bytes) { std::cout << bytes.size() << '\n' << bytes; }

void reply_with(const std::list<Part>& parts) {
  const auto whole = std::ranges::find(parts, kOk, &Part::status);
  if (whole != parts.end()) {
    // A server may answer so if the range covers the file.
    const bool was_wanted =
        parts.size() == 1 && whole->offset == 0 && !whole->is_too_large && whole->bytes.size() <= whole->length;
    std::cout << whole->file_size() << ' ' << !was_wanted << ' ' << !whole->is_too_large << '\n';
    if (!whole->is_too_large) send(whole->bytes);
    return;
  }
  uint64_t size = 0;
  for (const Part& part : parts) size = part.file_size();
  std::cout << size << " 0 " << parts.size() << '\n';
  for (const Part& part : parts) send(part.status() == kPartialContent ? part.bytes : "");
}

}  // namespace

void serve_ranges(const std::string& location, uint64_t most_bytes) {
  Client client(location);
  for (size_t count = 0, name_length = 0; std::cin >> count >> name_length && count > 0; std::cout.flush()) {
    std::string name(name_length, ' ');
    std::cin.ignore().read(name.data(), static_cast<std::streamsize>(name_length));
    std::list<Part> parts(count);
    for (Part& part : parts) {
      std::cin >> part.offset >> part.length;
      part.most_bytes = most_bytes;
    }
    try {
      client.read(name, parts);
      reply_with(parts);
    } catch (const std::exception& error) {
      std::cout << "-1 0 1\n";
      send(error.what());
    }
  }
}

}  // namespace weft::fetch
