#pragma once

#include <algorithm>
#include <cstdint>

namespace weft::runtime {

// Decides when a session gives back the memory that large inputs took. The first time, one small run is enough. If
// large ones then return, as a decoder's prompts do, it waits for several times as many small ones as came between.
class ShrinkPolicy {
 public:
  // Told of each run's end.
  bool should_shrink(uint64_t held_bytes, uint64_t used_bytes) {
    constexpr uint64_t kSlackBytes = 32U << 20U, kMostPatience = 4096;
    const uint64_t tolerated = 4 * used_bytes + kSlackBytes;
    if (std::max(held_bytes, given_back_) <= tolerated) {
      if (given_back_ != 0) patience_ = std::min(4 * small_runs_, kMostPatience);
      given_back_ = small_runs_ = 0;
      return false;
    }
    if (++small_runs_ < patience_ || held_bytes <= tolerated) return false;
    given_back_ = held_bytes;
    return true;
  }

 private:
  uint64_t patience_ = 1, small_runs_ = 0, given_back_ = 0;
};

}  // namespace weft::runtime
