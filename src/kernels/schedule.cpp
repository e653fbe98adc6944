#include "kernels/schedule.h"

#include "kernels/job.h"

namespace weft::kernels {

#define TIER(name) extern const Tier name##_tier;
#include "kernels/tiers.inc"
#undef TIER

namespace {

constexpr const Tier* kTiers[] = {
#define TIER(name) &name##_tier,
#include "kernels/tiers.inc"
#undef TIER
};

Schedules ask_tiers(const Job& job, bool asks_all) {
  Schedules all;
  for (const Tier* tier : kTiers) {
    Schedules own = tier->candidates(job);
    for (Schedule& schedule : own) all.emplace_back(std::move(schedule)).tier = tier;
    if (!own.empty() && tier->is_specialized && !asks_all) break;
  }
  expect(!all.empty(), "a tier for each group");
  return all;
}

bool has_words(const std::string& text, std::string_view words) {
  const std::string_view first = words.substr(0, words.find(' '));
  return format(" {} ", text).find(format(" {} ", first)) != std::string::npos &&
         (first.size() == words.size() || has_words(text, words.substr(first.size() + 1)));
}

}  // namespace

int64_t Schedule::operator[](std::string_view name) const {
  const auto found = std::ranges::find_if(parameters, [&](const auto& parameter) { return parameter.first == name; });
  expect(found != parameters.end(), "a tier to ask only for its own parameters");
  return found->second;
}

Schedules candidates_for(const Job& job) {
  Schedules all = ask_tiers(job, true);
  std::ranges::stable_sort(all, {}, &Schedule::microseconds);
  return all;
}

Schedule choose_schedule(const Job& job) {
  const std::string& preferred = job.target().preferred_schedule;
  for (const Schedule& schedule : preferred.empty() ? Schedules() : candidates_for(job)) {
    if (has_words(describe(schedule), preferred)) return schedule;
  }
  return std::ranges::min(ask_tiers(job, false), {}, &Schedule::microseconds);
}

std::string describe(const Schedule& schedule) {
  std::string text = schedule.tier->name;
  for (const auto& [name, value] : schedule.parameters) text += format(" {}={}", name, value);
  return text;
}

int64_t guard_size_class(const Dim& size) {
  Dim scale = 1;
  for (const auto& [position, symbol] : symbols_of(size)) scale = scale * symbol;
  for (const int64_t bound : {64, 1024}) {
    if (is_at_most(scale, bound)) break;
  }
  return size.hint();
}

int64_t power_of_two_within(int64_t wanted, int64_t least, int64_t most) {
  const uint64_t power = std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(wanted, 1)));
  return std::clamp(static_cast<int64_t>(power), least, most);
}

}  // namespace weft::kernels
