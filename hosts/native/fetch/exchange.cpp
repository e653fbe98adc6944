#include "native/fetch/exchange.h"

#include <algorithm>
#include <cstdlib>
#include <regex>
#include <sstream>
#include <stdexcept>

namespace weft::fetch {
namespace {

constexpr long kStallSeconds = 30, kMaxRedirects = 20;
constexpr long kUnauthorized = 401, kForbidden = 403, kRequestTimeout = 408, kTooManyRequests = 429;
constexpr long kFirstRedirect = 300, kFirstServerError = 500, kNotImplemented = 501;

std::string origin_of(const std::string& url) { return url.substr(0, url.find('/', url.find("://") + 3)); }

Failure::Kind kind_of(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
      return Failure::Kind::passing;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_SSL_CONNECT_ERROR:
      return Failure::Kind::not_found;
    default:
      return Failure::Kind::lasting;
  }
}

std::string explain_denial(const Address& address) {
  if (address.repository().empty()) return "";
  const char* token = !address.takes_token           ? "set HF_TOKEN to a token of that account, and name the model "
                                                       "as hf:owner/name/path"
                      : address.bearer_token.empty() ? "and set HF_TOKEN to a token of that account"
                                                     : "with the account whose token is in HF_TOKEN";
  return ", so the model is gated, private or absent; accept its licence at " + address.repository() + ", " + token;
}

}  // namespace

Exchange::Exchange(Address address, const std::string& shortcut) : address_(std::move(address)) {
  if (!curl_) throw std::runtime_error("libcurl did not start");
  const std::string& url = shortcut.empty() ? address_.url : shortcut;
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_ERRORBUFFER, message_);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMaxRedirects);
  set(CURLOPT_USERAGENT, "weft");
  set(CURLOPT_ACCEPT_ENCODING, "identity");  // Ranges count the bytes as they are sent.
  set(CURLOPT_CONNECTTIMEOUT, kStallSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  if (const char* certificates = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, certificates);
  if (address_.bearer_token.empty() || origin_of(url) != origin_of(address_.url)) return;
  set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  set(CURLOPT_XOAUTH2_BEARER, address_.bearer_token.c_str());
}

std::string Exchange::header(const char* name, int reply) const {
  curl_header* found = nullptr;
  return curl_easy_header(handle(), name, 0, CURLH_HEADER, reply, &found) == CURLHE_OK ? found->value : "";
}

// If-Range allows neither a weak tag nor the date of a file that was written this very second, and may be again.
std::string Exchange::version() const {
  if (std::string tag = header("ETag"); !tag.empty() && !tag.starts_with("W/")) return tag;
  const std::string modified = header("Last-Modified");
  const time_t now = curl_getdate(header("Date").c_str(), nullptr);
  return now >= 0 && curl_getdate(modified.c_str(), nullptr) >= now ? "" : modified;
}

std::string Exchange::commit() const {
  for (int reply = 0; reply <= info<long>(CURLINFO_REDIRECT_COUNT); ++reply) {
    std::string commit = header("X-Repo-Commit", reply);
    if (!commit.empty() && commit.find_first_not_of("0123456789abcdef") == std::string::npos) return commit;
  }
  return "";
}

// RateLimit lists quotas as "name";r=REMAINING;t=SECONDS, and is sent with any reply.
double Exchange::asked_seconds() const {
  if (const auto seconds = info<curl_off_t>(CURLINFO_RETRY_AFTER); seconds > 0) return static_cast<double>(seconds);
  const std::regex is_spent(R"(;\s*r=0\b)"), reset(R"((?:;\s*t|\breset)=(\d{1,9}))");
  const std::string all = header("RateLimit").substr(0, 1000);
  const bool blames_all = status() == kTooManyRequests && !std::regex_search(all, is_spent);
  double seconds = 0;
  std::istringstream quotas(all);
  for (std::string quota; std::getline(quotas, quota, ',');) {
    std::smatch found;
    if ((blames_all || std::regex_search(quota, is_spent)) && std::regex_search(quota, found, reset))
      seconds = std::max(seconds, std::stod(found[1]));
  }
  return seconds;
}

Failure Exchange::failure(CURLcode code) const {
  // A redirect's status remains if its target cannot be reached.
  const bool is_answer = code == CURLE_OK || code == CURLE_HTTP_RETURNED_ERROR || code == CURLE_WRITE_ERROR;
  if (status() < kFirstRedirect || !is_answer) {
    const bool is_proxys = info<long>(CURLINFO_HTTP_CONNECTCODE) >= kFirstRedirect;
    return {message_[0] != '\0' ? message_ : curl_easy_strerror(code),
            is_proxys ? Failure::Kind::not_found : kind_of(code)};
  }
  const std::string answer = "the server answered HTTP " + std::to_string(status());
  const bool is_down = status() >= kFirstServerError && status() != kNotImplemented;
  if (is_down || status() == kRequestTimeout || status() == kTooManyRequests)
    return {answer, Failure::Kind::passing, asked_seconds()};
  const bool is_denied = status() == kUnauthorized || status() == kForbidden;
  return {answer + (is_denied ? explain_denial(address_) : ""), Failure::Kind::lasting};
}

}  // namespace weft::fetch
