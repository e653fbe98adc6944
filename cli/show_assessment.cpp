#include "cli/show_assessment.h"

#include <algorithm>

#include "cli/io.h"

namespace weft::cli {
namespace {

using assessor::Report;

void row(std::string_view label, const std::string& value) { show("  {:<16} {}", label, value); }

void computed(std::string_view label, const std::string& value) { row(label, format("{:<44} computed", value)); }

void timed(std::string_view label, const std::optional<assessor::Timing>& timing, std::string value = "") {
  if (!timing) return;
  if (value.empty()) value = assessor::format_time(timing->milliseconds);
  row(label, format("{:<44} {}", value, timing->is_extrapolated ? "extrapolated" : "measured"));
}

void show_plan(const Report& report) {
  const runtime::Stats& stats = report.plan->stats;
  computed("weights", format_bytes(stats.weight_bytes));
  computed("activations", format_bytes(stats.activation_bytes));
  if (const auto& generation = report.generation) {
    computed("cache", format_bytes(generation->cache_bytes_per_token) + " a token");
  }
  computed("all at the peak", format_bytes(report.plan->total_bytes));
  computed("dispatches", format("{} (pipelines: {})", stats.dispatches, stats.pipelines));
  if (const auto& largest = report.largest) {
    computed("largest " + largest->what,
             format("{}{} within {}", largest->size, largest->is_lower_bound ? " or more" : "",
                    format_bytes(report.memory_budget)));
  }
}

void show_times(const Report& report) {
  timed("compiling", report.load);
  timed("first run", report.first_run);
  timed("steady run", report.steady_run);
  if (!report.generation || !report.generation->next_token) return;
  const assessor::Generation& generation = *report.generation;
  timed("first token", generation.first_token);
  timed("then", generation.next_token, format("{:.1f} tokens a second", 1000 / generation.next_token->milliseconds));
}

void show_premises(const Report& report) {
  const auto describe = [&](const auto& dim) {
    const bool is_assumed = std::ranges::count(report.assumed_dims, dim.first) > 0;
    return format("{}={}{}", printable(dim.first), dim.second, is_assumed ? " (assumed)" : "");
  };
  if (!report.dims.empty()) row("sizes", join(report.dims, ", ", describe));
  if (const auto& generation = report.generation)
    row("generating", format("a prompt of {} tokens, in a context of {}", generation->tokens, generation->context));
  for (const assessor::Hint& hint : report.hints) {
    row("hint", format("the weights decide the {} in node {}: {} {}", hint.meaning, quote(hint.node),
                       hint.is_given ? "given as" : "assumed to be", hint.value));
  }
  for (const std::string& text : report.notes) row("note", text);
}

void show_report(const Report& report) {
  for (const assessor::Blocker& blocker : report.blockers) {
    std::string message = blocker.message;
    std::ranges::replace(message, '\n', ' ');
    if (!blocker.file.empty()) message += format(" (in {})", blocker.file);
    row("blocker", blocker.node.empty()
                       ? message
                       : format("node {} ({}): {}", quote(blocker.node), printable(blocker.op), message));
  }
  if (!report.files.empty()) row("files", join(report.files, ", "));
  if (report.download_bytes != 0) computed("download", format_bytes(report.download_bytes));
  if (report.plan) show_plan(report);
  show_times(report);
  show_premises(report);
  const assessor::Traffic& read = report.traffic;
  if (read.requests != 0)
    row("read",
        format("{} (requests: {}, round trips: {})", format_bytes(read.bytes), read.requests, read.round_trips));
}

}  // namespace

void show_assessment(const std::vector<Report>& reports) {
  show("{}", assessor::verdict(reports));
  for (size_t i = 0; i < reports.size(); ++i) {
    if (reports.size() > 1) show("\n{}. {}\n{}", i + 1, printable(reports[i].title()), assessor::verdict(reports[i]));
    show("");
    show_report(reports[i]);
  }
}

}  // namespace weft::cli
