#pragma once

#include <algorithm>
#include <chrono>

#include "runtime/session.h"

namespace weft::cli {

class Stopwatch {
 public:
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }
  double seconds() const { return milliseconds() / 1000; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// From inputs on the host to outputs on the host.
inline Task<double> time_run(runtime::Session& session, const runtime::Feeds& feeds) {
  const runtime::RunOptions all_outputs;
  const Stopwatch stopwatch;
  co_await session.run(feeds, all_outputs);
  co_return stopwatch.milliseconds();
}

// At least three, for about so long.
inline Task<std::vector<double>> time_runs(runtime::Session& session, const runtime::Feeds& feeds, double seconds) {
  std::vector<double> times;
  const Stopwatch stopwatch;
  while (times.size() < 3 || stopwatch.seconds() < seconds) times.push_back(co_await time_run(session, feeds));
  co_return times;
}

}  // namespace weft::cli
