#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>

namespace weft::fetch {

constexpr long kOk = 200, kPartialContent = 206, kRangeNotSatisfiable = 416;
constexpr int kMaxAttempts = 4;

// One GET and its redirects, with the settings that every request of Weft's has.
class Exchange {
 public:
  // The token, if there is one, goes to the URL's own host only.
  Exchange(const std::string& url, const std::string& bearer_token);

  CURL* handle() const { return curl_.get(); }

  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(handle(), option, value);
  }

  template <class T>
  T info(CURLINFO what) const {
    T value{};
    curl_easy_getinfo(handle(), what, &value);
    return value;
  }

  long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }
  // Of the last reply, or "".
  std::string header(const char* name) const;
  // Whether the same request may succeed, after this one has ended with `code`.
  bool may_succeed_later(CURLcode code) const;

 private:
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

// Waits twice as long after each failed attempt, counted from 1.
void pause_after(int attempt);

}  // namespace weft::fetch
