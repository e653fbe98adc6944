#include "assessor/report.h"

namespace weft::assessor {

std::vector<Figure> figures_of(const Report& report) {
  std::vector<Figure> figures;
  const auto computed = [&](std::string key, uint64_t value) {
    figures.push_back({std::move(key), static_cast<double>(value), Basis::computed});
  };
  const auto timed = [&](std::string key, const std::optional<Timing>& timing, bool as_rate = false) {
    if (!timing) return;
    figures.push_back({std::move(key), as_rate ? 1000 / std::max(timing->milliseconds, 1e-3) : timing->milliseconds,
                       timing->is_extrapolated ? Basis::extrapolated : Basis::measured});
  };

  computed("download_bytes", report.download_bytes);
  if (const std::optional<Plan>& plan = report.plan) {
    computed("dispatches", plan->stats.dispatches);
    computed("pipelines", plan->stats.pipelines);
    computed("weight_bytes", plan->stats.weight_bytes);
    computed("activation_bytes", plan->stats.activation_bytes);
    computed("peak_bytes", plan->stats.peak_bytes);
    computed("total_bytes", plan->total_bytes);
  }
  if (report.largest) computed("largest_" + report.largest->what, report.largest->size);
  timed("load_ms", report.load);
  timed("first_run_ms", report.first_run);
  timed("run_ms", report.steady_run);
  if (const std::optional<Generation>& generation = report.generation) {
    computed("cache_bytes_per_token", generation->cache_bytes_per_token);
    computed("generation_bytes", generation->total_bytes);
    timed("first_token_ms", generation->first_token);
    timed("tokens_per_second", generation->next_token, true);
  }
  return figures;
}

}  // namespace weft::assessor
