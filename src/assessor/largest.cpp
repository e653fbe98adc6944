#include "assessor/largest.h"

#include <algorithm>

#include "assessor/planning.h"

namespace weft::assessor {
namespace {

constexpr int64_t kLongestContext = 1 << 20, kLargestBatch = 1 << 16;

// Each trial compiles the model, so the search stops within 1/64 of the answer, and aims at it where it can.
class Search {
 public:
  // `bytes_each` is a first idea of what one more takes, or 0 if the memory is not expected to grow evenly.
  Search(int64_t most, uint64_t budget, uint64_t bytes_each)
      : most_(most), bad_(most + 1), budget_(static_cast<double>(budget)), slope_(static_cast<double>(bytes_each)) {}

  void record(int64_t size, const Trial& trial) {
    (trial.fits ? good_ : bad_) = size;
    const auto bytes = static_cast<double>(trial.total_bytes);
    if (bytes == 0 || ++trials_ > kMostAimedTrials) slope_ = 0;
    if (slope_ > 0 && trials_ > 1) slope_ = (bytes - latest_bytes_) / static_cast<double>(size - latest_size_);
    latest_size_ = size;
    latest_bytes_ = bytes;
  }

  bool is_done() const { return good_ == 0 || bad_ - good_ <= tolerance(); }

  int64_t next() const {
    if (slope_ <= 0) return bad_ > most_ ? std::min(8 * good_, most_) : (good_ + bad_) / 2;
    // Just short of the aim, so that one step beyond settles the matter.
    const double aim = (static_cast<double>(latest_size_) + (budget_ - latest_bytes_) / slope_) * 0.995;
    const int64_t least = good_ + tolerance();
    const int64_t most = bad_ > most_ ? most_ : std::max(bad_ - bad_ / (kPrecision + 1) - 1, least);
    return static_cast<int64_t>(std::clamp(aim, static_cast<double>(least), static_cast<double>(most)));
  }

  Largest result(std::string what) const { return {std::move(what), good_, good_ > 0 && bad_ > most_}; }

 private:
  static constexpr int64_t kPrecision = 64;
  static constexpr int kMostAimedTrials = 6;

  int64_t tolerance() const { return std::max<int64_t>(good_ / kPrecision, 1); }

  int64_t most_, good_ = 0, bad_, latest_size_ = 0;
  double budget_, slope_, latest_bytes_ = 0;
  int trials_ = 0;
};

}  // namespace

Task<std::optional<Largest>> find_largest(const Subject& subject, Scenario scenario) {
  const bool is_decoder = scenario.generates();
  if (!is_decoder && !scenario.with_batch(1)) co_return std::nullopt;

  // The step that outgrows a cache holds it twice. A batch is chunked to the budget, so its memory shows no trend.
  Search search(is_decoder ? kLongestContext : kLargestBatch, subject.options.memory_budget,
                is_decoder ? 2 * scenario.cache_bytes_per_token() : 0);
  for (int64_t size = is_decoder ? scenario.tokens() : 1;; size = search.next()) {
    const Scenario sized = is_decoder ? scenario.with_context(size) : *scenario.with_batch(size);
    const Trial trial = co_await try_within_budget(subject, sized);
    search.record(size, trial);
    if (search.is_done()) co_return search.result(is_decoder ? "context" : "batch");
  }
}

}  // namespace weft::assessor
