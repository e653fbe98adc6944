#include "assessor/report.h"

// Written by hand, which keeps a JSON library out of the wasm module.
namespace weft::assessor {
namespace {

class Object {
 public:
  Object& raw(std::string_view key, const std::string& json) {
    members_.push_back(quote(key) + ":" + json);
    return *this;
  }
  Object& text(std::string_view key, std::string_view value) { return raw(key, quote(value)); }
  Object& text_or_null(std::string_view key, std::string_view value) {
    return raw(key, value.empty() ? "null" : quote(value));
  }
  template <class Scalar>
  Object& scalar(std::string_view key, Scalar value) {
    return raw(key, format("{}", value));
  }
  std::string str() const { return "{" + join(members_, ",") + "}"; }

 private:
  std::vector<std::string> members_;
};

template <class Range, class Show>
std::string list(const Range& items, Show show) {
  return "[" + join(items, ",", show) + "]";
}

std::string blocker_json(const Blocker& blocker) {
  return Object()
      .text_or_null("node", blocker.node)
      .text_or_null("op", blocker.op)
      .text("message", blocker.message)
      .str();
}

std::string hint_json(const Hint& hint) {
  Object json;
  json.text("node", hint.node).text("op", hint.op).text("meaning", hint.meaning);
  return json.scalar("value", hint.value).scalar("given", hint.is_given).str();
}

void add_figures(const Report& report, Object& json) {
  Object bases;
  for (const auto& [key, value, basis] : figures_of(report)) {
    json.raw(key, format("{:.{}f}", value, basis == Basis::computed ? 0 : 4));
    bases.text(key, basis == Basis::computed ? "computed" : basis == Basis::measured ? "measured" : "extrapolated");
  }
  json.raw("basis", bases.str());
  if (report.memory_budget != 0) json.scalar("memory_budget", report.memory_budget);
  if (report.generation) json.scalar("tokens", report.generation->tokens).scalar("context", report.generation->context);
}

Object report_json(const Report& report, const std::string& sentence) {
  Object json, dims, fetched;
  json.scalar("runs", report.runs())
      .text("verdict", sentence)
      .text("model", report.model)
      .text("device", report.device);
  json.raw("blockers", list(report.blockers, blocker_json));
  add_figures(report, json);
  for (const auto& [name, size] : report.dims) dims.scalar(name, size);
  json.raw("dims", dims.str()).raw("assumed_dims", list(report.assumed_dims, quote));
  json.raw("hints", list(report.hints, hint_json)).raw("notes", list(report.notes, quote));
  fetched.scalar("bytes", report.traffic.bytes).scalar("requests", report.traffic.requests);
  json.raw("fetched", fetched.scalar("round_trips", report.traffic.round_trips).str());
  return json;
}

}  // namespace

std::string to_json(const std::vector<Report>& reports) {
  Object json = report_json(reports.front(), verdict(reports));
  if (reports.size() > 1)
    json.raw("variants",
             list(reports, [](const Report& report) { return report_json(report, verdict(report)).str(); }));
  return json.str();
}

}  // namespace weft::assessor
