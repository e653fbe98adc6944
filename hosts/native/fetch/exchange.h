#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>

#include "native/fetch/address.h"
#include "native/fetch/patience.h"

namespace weft::fetch {

constexpr long kOk = 200, kPartialContent = 206, kRangeNotSatisfiable = 416;

// One GET and its redirects, with the settings that every request of Weft's has.
class Exchange {
 public:
  // Goes to the address, or straight to a `shortcut` that it has redirected to before.
  explicit Exchange(Address address, const std::string& shortcut = "");
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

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
  std::string header(const char* name) const { return header(name, -1); }
  // What tells the last reply's version of the file from others, or "".
  std::string version() const;
  // The commit that a hub has named in any reply, or "".
  std::string commit() const;
  // What went wrong, after the exchange has ended with `code` and without the file.
  Failure failure(CURLcode code) const;

 private:
  std::string header(const char* name, int reply) const;
  double asked_seconds() const;

  Address address_;
  char message_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace weft::fetch
