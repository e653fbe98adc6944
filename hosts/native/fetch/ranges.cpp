#include "native/fetch/ranges.h"

#include <algorithm>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "native/fetch/content_range.h"
#include "native/fetch/exchange.h"

namespace weft::fetch {
namespace {

constexpr long kMaxConnections = 8;

std::string origin_of(const std::string& url) { return url.substr(0, url.find('/', url.find("://") + 3)); }

// One range of a file, and the exchange that fetches it.
struct Part {
  uint64_t offset = 0, length = 0, most_bytes = 0;
  std::string bytes;
  bool is_too_large = false;
  CURLcode code = CURLE_OK;
  std::optional<Exchange> http;

  void prepare(const std::string& url, const std::string& token) {
    bytes.clear();
    http.emplace(url, token);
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

  // Empty after a success.
  std::string error() const {
    if (is_too_large && status() == kOk) return "";
    if (status() >= 300 && status() != kRangeNotSatisfiable)
      return "the server answered HTTP " + std::to_string(status());
    return code == CURLE_OK ? "" : curl_easy_strerror(code);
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

class Client {
 public:
  Client() { curl_multi_setopt(multi_.get(), CURLMOPT_MAX_HOST_CONNECTIONS, kMaxConnections); }

  void fetch(const Request& request, std::list<Part>& parts) {
    std::vector<Part*> pending;
    for (Part& part : parts) pending.push_back(&part);
    for (int attempt = 1; !pending.empty(); ++attempt) {
      // Where the redirects led before. Such an address may expire, so a second attempt starts afresh.
      const bool takes_shortcut = attempt == 1 && targets_.contains(request.url);
      const std::string url = takes_shortcut ? targets_[request.url] : request.url;
      for (Part* part : pending)
        part->prepare(url, origin_of(url) == origin_of(request.url) ? request.bearer_token : "");
      perform(pending);
      std::erase_if(pending, [](const Part* part) { return part->error().empty(); });
      for (const Part* part : pending) {
        if (attempt == kMaxAttempts || !(part->http->may_succeed_later(part->code) || url != request.url))
          throw std::runtime_error(part->error());
      }
      if (!pending.empty()) pause_after(attempt);
    }
    targets_[request.url] = parts.front().http->info<char*>(CURLINFO_EFFECTIVE_URL);
  }

 private:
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
  std::map<std::string, std::string> targets_;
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

void serve_ranges(const std::function<Request(const std::string&)>& locate, uint64_t most_bytes) {
  Client client;
  for (size_t count = 0, name_length = 0; std::cin >> count >> name_length && count > 0; std::cout.flush()) {
    std::string name(name_length, ' ');
    std::cin.ignore().read(name.data(), static_cast<std::streamsize>(name_length));
    std::list<Part> parts(count);
    for (Part& part : parts) {
      std::cin >> part.offset >> part.length;
      part.most_bytes = most_bytes;
    }
    try {
      client.fetch(locate(name), parts);
      reply_with(parts);
    } catch (const std::exception& error) {
      std::cout << "-1 0 1\n";
      send(error.what());
    }
  }
}

}  // namespace weft::fetch
