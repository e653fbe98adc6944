#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace weft::fetch {

// Why a request failed.
struct Failure {
  enum class Kind : uint8_t {
    lasting,    // Another attempt would only repeat it.
    passing,    // The server is busy or out of reach.
    not_found,  // Of the host, which may not exist unless it has answered before.
  };

  std::string cause;
  Kind kind = Kind::passing;
  double asked_seconds = 0;  // By Retry-After or RateLimit.
};

// When to try a request again. js/src/files/patience.ts has the same rules.
class Patience {
 public:
  explicit Patience(bool has_answered = false) : has_answered_(has_answered) {}

  void note_answer() { has_answered_ = true; }
  // Starts the count anew.
  void note_progress() { *this = Patience(true); }
  // Waits for the next attempt, and says so on standard error if that takes long. If there is to be none, it throws
  // std::runtime_error, with the `remedy` for an outage.
  void wait_after(const Failure& failure, const std::string& remedy = "");

 private:
  bool has_answered_;
  int failures_ = 0;
  double outage_seconds_ = 0, asked_seconds_ = 0;
  std::chrono::steady_clock::time_point resumed_;
};

}  // namespace weft::fetch
