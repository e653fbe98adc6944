#include "base/json.h"

#include "assessor/report.h"

namespace weft::assessor {
namespace {

Json blocker_json(const Blocker& blocker) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json =
      Json::object({{"node", or_null(blocker.node)}, {"op", or_null(blocker.op)}, {"message", blocker.message}});
  return blocker.file.empty() ? json : json.add("file", blocker.file);
}

Json hint_json(const Hint& hint) {
  return Json::object({{"node", hint.node},
                       {"op", hint.op},
                       {"meaning", hint.meaning},
                       {"value", hint.value},
                       {"given", hint.is_given}});
}

void add_figures(const Report& report, Json& json) {
  Json bases = Json::object();
  for (const auto& [key, value, basis] : figures_of(report)) {
    json.add(key, basis == Basis::computed ? std::round(value) : std::round(value * 1e4) / 1e4);
    bases.add(key, basis == Basis::computed ? "computed" : basis == Basis::measured ? "measured" : "extrapolated");
  }
  json.add("basis", bases);
  if (report.memory_budget != 0) json.add("memory_budget", report.memory_budget);
  if (report.generation) json.add("tokens", report.generation->tokens).add("context", report.generation->context);
}

Json report_json(const Report& report, const std::string& sentence) {
  Json json = Json::object(
      {{"runs", report.runs()}, {"verdict", sentence}, {"model", report.model}, {"device", report.device}});
  if (!report.dtype.empty()) json.add("dtype", report.dtype).add("files", Json::array(report.files));
  if (!report.dtype.empty() && report.runs())
    json.add("options", Json::object({{"dtype", report.dtype}, {"device", "webgpu"}}));
  add_figures(report, json.add("blockers", Json::array(report.blockers, blocker_json)));
  Json dims = Json::object();
  for (const auto& [name, size] : report.dims) dims.add(name, size);
  json.add("dims", dims).add("assumed_dims", Json::array(report.assumed_dims));
  json.add("needed_dims", Json::array(report.needed_dims));
  json.add("needed_inputs", Json::array(report.needed_inputs));
  json.add("needed_hints", Json::array(report.needed_hints));
  json.add("hints", Json::array(report.hints, hint_json)).add("notes", Json::array(report.notes));
  const auto& traffic = report.traffic;
  return json.add(
      "fetched",
      Json::object({{"bytes", traffic.bytes}, {"requests", traffic.requests}, {"round_trips", traffic.round_trips}}));
}

}  // namespace

std::string to_json(const std::vector<Report>& reports) {
  Json json = report_json(reports.front(), verdict(reports));
  const auto variant_json = [](const Report& report) { return report_json(report, verdict(report)); };
  if (reports.size() > 1) json.add("variants", Json::array(reports, variant_json));
  return json.text();
}

}  // namespace weft::assessor
