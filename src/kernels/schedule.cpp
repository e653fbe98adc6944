#include "kernels/schedule.h"

#include "base/math.h"
#include "kernels/job.h"
#include "passes/trace.h"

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

Schedules candidates_for(const Job& job, bool asks_all) {
  Schedules all = ask_tiers(job, asks_all);
  std::ranges::stable_sort(all, {}, &Schedule::microseconds);
  return all;
}

Schedule choose_schedule(const Job& job) {
  const std::string& preferred = job.target().preferred_schedule;
  for (const Schedule& schedule : preferred.empty() ? Schedules() : candidates_for(job)) {
    if (has_words(describe(schedule), preferred)) return schedule;
  }
  const Schedules candidates = ask_tiers(job, false);
  if (const TunedSchedules* tuned = job.target().tuned; tuned != nullptr && candidates.size() > 1) {
    const auto found = tuned->find(tuning_key(job));
    for (const Schedule& schedule : candidates) {
      if (found != tuned->end() && describe(schedule) == found->second) return schedule;
    }
  }
  return std::ranges::min(candidates, {}, &Schedule::microseconds);
}

uint64_t tuning_key(const Job& job) {
  const Node& anchor = *job.group.anchor;
  uint64_t key = mix_all(job.target().f16_products ? 1 : 0, traits(anchor.op).name);
  key = mix(key, anchor.op == Op::matmul && passes::packed_columns(*anchor.inputs[1]) != nullptr ? 1 : 0);
  key = mix(key, allows_int8(anchor) ? 1 : 0);
  for (const Node* node : {&anchor, anchor.inputs.front(), anchor.inputs.back()}) {
    key = mix(key, static_cast<uint64_t>(node->dtype));
    for (const Dim& dim : node->shape)
      key = mix(key, dim.is_constant() ? dim.constant() : std::bit_ceil(static_cast<uint64_t>(dim.hint())));
  }
  return key;
}

std::string describe(const Schedule& schedule) {
  std::string text = schedule.tier->name;
  for (const auto& [name, value] : schedule.parameters) text += format(" {}={}", name, value);
  return text;
}

int64_t size_class_of(const Dim& size) {
  Dim scale = 1;
  for (const auto& [position, symbol] : symbols_of(size)) scale = scale * symbol;
  for (const int64_t bound : {64, 1024}) {
    if (prefers_at_most(scale, bound)) break;
  }
  return size.hint();
}

int64_t power_of_two_within(int64_t wanted, int64_t least, int64_t most) {
  const uint64_t power = std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(wanted, 1)));
  return std::clamp(static_cast<int64_t>(power), least, most);
}

}  // namespace weft::kernels
