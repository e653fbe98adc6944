#include "native/fetch/exchange.h"

#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <thread>

namespace weft::fetch {
namespace {

constexpr long kStallSeconds = 30, kMaxRedirects = 20;
constexpr long kRequestTimeout = 408, kTooManyRequests = 429, kFirstServerError = 500;
constexpr std::chrono::milliseconds kFirstPause{200};

}  // namespace

Exchange::Exchange(const std::string& url, const std::string& bearer_token) {
  if (!curl_) throw std::runtime_error("libcurl did not start");
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMaxRedirects);
  set(CURLOPT_USERAGENT, "weft");
  set(CURLOPT_ACCEPT_ENCODING, "identity");  // Ranges count the bytes as they are sent.
  set(CURLOPT_CONNECTTIMEOUT, kStallSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  if (const char* certificates = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, certificates);
  if (bearer_token.empty()) return;
  set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  set(CURLOPT_XOAUTH2_BEARER, bearer_token.c_str());
}

std::string Exchange::header(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(handle(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

bool Exchange::may_succeed_later(CURLcode code) const {
  return status() >= kFirstServerError || status() == kRequestTimeout || status() == kTooManyRequests ||
         code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR ||
         code == CURLE_OPERATION_TIMEDOUT || code == CURLE_HTTP2_STREAM || code == CURLE_GOT_NOTHING;
}

void pause_after(int attempt) { std::this_thread::sleep_for(kFirstPause * (1 << (attempt - 1))); }

}  // namespace weft::fetch
