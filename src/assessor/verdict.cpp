#include <algorithm>

#include "assessor/report.h"

namespace weft::assessor {
namespace {

std::string three_figures(double value) { return format("{:.{}f}", value, value < 10 ? 2 : value < 100 ? 1 : 0); }

bool is_certain(const Report& report) {
  return report.needed_dims.empty() && report.needed_inputs.empty() && report.needed_hints.empty();
}

std::string about(const Timing& timing) { return timing.is_extrapolated ? "about " : ""; }

// A message's first clause, without the remedy.
std::string cause_of(const Blocker& blocker) {
  std::string cause = blocker.message.substr(0, blocker.message.find_first_of(";\n"));
  if (blocker.node.empty()) return cause;
  return format("in node {} ({}){}, {}", quote(blocker.node), blocker.op,
                blocker.file.empty() ? "" : " of " + blocker.file, cause);
}

std::string speed_of(const Report& report) {
  if (const std::optional<Generation>& generation = report.generation; generation && generation->next_token) {
    return format(", at {}{} tokens a second after {}{} for the first", about(*generation->next_token),
                  three_figures(1000 / generation->next_token->milliseconds), about(*generation->first_token),
                  format_time(generation->first_token->milliseconds));
  }
  if (!report.steady_run) return "";
  return format(", at {}{} a run", about(*report.steady_run), format_time(report.steady_run->milliseconds));
}

std::string predicate_of(const Report& report) {
  if (!report.runs()) {
    const size_t more = report.blockers.size() - 1;
    return format("will not run on {}: {}{}.", report.device, cause_of(report.blockers[0]),
                  more == 0 ? "" : format(" (and {} more)", more));
  }
  return format("will run on {} in {} of GPU memory{}, for a download of {}.", report.device,
                format_bytes(report.plan->total_bytes), speed_of(report), format_bytes(report.download_bytes));
}

}  // namespace

std::string format_time(double milliseconds) {
  return milliseconds < 1000 ? three_figures(milliseconds) + " ms" : three_figures(milliseconds / 1000) + " s";
}

std::string verdict(const Report& report) {
  if (is_certain(report)) return "The model " + predicate_of(report);
  const auto ask = [](std::string_view what, const std::vector<std::string>& names) {
    return format("Cannot tell whether the model will run; give {} {}.", what, join(names, " and ", quote));
  };
  if (!report.needed_inputs.empty()) return ask("an example of", report.needed_inputs);
  if (!report.needed_dims.empty()) return ask("the size of", report.needed_dims);
  return ask("a hint for node", report.needed_hints);
}

std::string verdict(const std::vector<Report>& reports) {
  const Report& best = reports.front();
  if (reports.size() == 1 || !is_certain(best)) return verdict(best);
  if (best.runs())
    return format("Download {}{}: it {}", quote(best.model), best.dtype.empty() ? "" : " in " + best.dtype,
                  predicate_of(best));
  return format("Download none: even the smallest {}", predicate_of(best));
}

// The smallest download wins among those that are nearly the fastest. The slower ones follow by speed.
void rank(std::vector<Report>& reports) {
  constexpr double kNearlyAsFast = 1.25;
  const auto time_of = [](const Report& report) { return report.steady_run ? report.steady_run->milliseconds : 0; };
  std::optional<double> fastest;
  for (const Report& report : reports) {
    if (report.runs()) fastest = std::min(fastest.value_or(time_of(report)), time_of(report));
  }
  const auto key = [&](const Report& report) {
    const double time = report.runs() ? std::max(time_of(report), *fastest * kNearlyAsFast) : 0;
    return std::tuple(!report.runs(), is_certain(report), time, report.download_bytes);
  };
  std::ranges::stable_sort(reports, {}, key);
}

}  // namespace weft::assessor
