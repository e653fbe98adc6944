#include "native/fetch/patience.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "native/fetch/address.h"

namespace weft::fetch {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kFirstPause = 0.25, kLongestPause = 4, kLongestOutage = 40;
// For a host that may not exist.
constexpr double kLongestSearch = 0.5;
// The Hugging Face hub counts requests in windows of five minutes.
constexpr double kLongestAsked = 600;

}  // namespace

void Patience::wait_after(const Failure& failure, const std::string& remedy) {
  if (failure.kind == Failure::Kind::lasting) throw std::runtime_error(failure.cause);
  if (failures_ > 0) outage_seconds_ += Seconds(std::chrono::steady_clock::now() - resumed_).count();
  const double pause = std::max(std::min(std::ldexp(kFirstPause, failures_++), kLongestPause), failure.asked_seconds);
  if (failure.asked_seconds > 0) {
    asked_seconds_ += pause;
    outage_seconds_ = 0;
    if (asked_seconds_ > kLongestAsked) {
      throw std::runtime_error(failure.cause + ", and asks for a pause of " +
                               std::to_string(std::llround(failure.asked_seconds)) + " s; try again later");
    }
  } else if (failure.kind == Failure::Kind::not_found && !has_answered_ && outage_seconds_ >= kLongestSearch) {
    throw std::runtime_error(failure.cause);
  } else if (outage_seconds_ >= kLongestOutage) {
    throw std::runtime_error(failure.cause + remedy);
  } else {
    outage_seconds_ += pause;
  }
  if (pause >= 1) std::fprintf(stderr, "weft-fetch: %s; trying again in %.0f s\n", failure.cause.c_str(), pause);
  if (environment("WEFT_SKIP_PAUSES").empty()) std::this_thread::sleep_for(Seconds(pause));
  resumed_ = std::chrono::steady_clock::now();
}

}  // namespace weft::fetch
