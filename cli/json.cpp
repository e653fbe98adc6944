#include "cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/describe.h"
#include "cli/io.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

// Names in a model need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json device_json(const runtime::DeviceInfo& device) {
  const ir::Target& target = device.target;
  const auto matrix_json = [](const ir::SubgroupMatrix& matrix) -> Json {
    return {{"component", ir::name(matrix.component)},
            {"result", ir::name(matrix.result)},
            {"m", matrix.m},
            {"n", matrix.n},
            {"k", matrix.k}};
  };
  return {{"name", device.name},
          {"vendor", device.vendor},
          {"backend", device.backend},
          {"software", device.software},
          {"features", feature_names(device)},
          {"min_subgroup_size", target.min_subgroup_size},
          {"max_subgroup_size", target.max_subgroup_size},
          {"subgroup_matrices", array_of(target.subgroup_matrices, matrix_json)},
          {"limits",
           {{"max_buffer_size", target.limits.max_buffer_size},
            {"max_binding_size", target.limits.max_binding_size},
            {"max_storage_buffers", target.limits.max_storage_buffers},
            {"max_workgroup_memory", target.limits.max_workgroup_memory},
            {"max_invocations", target.limits.max_invocations},
            {"max_workgroups_per_dimension", target.limits.max_workgroups_per_dimension}}}};
}

Json kernel_json(const runtime::KernelProfile& kernel) {
  return {{"kind", kernel.kind},   {"result", kernel.result}, {"ms", kernel.milliseconds},
          {"flops", kernel.flops}, {"bytes", kernel.bytes},   {"nodes", kernel.nodes}};
}

}  // namespace

std::string to_json(const std::vector<CaseResult>& cases) {
  const auto case_json = [](const CaseResult& result) -> Json {
    return {{"name", result.name},
            {"passed", !result.error},
            {"dispatches", result.dispatches},
            {"error", result.error ? Json(*result.error) : Json()}};
  };
  return dump({{"cases", array_of(cases, case_json)}});
}

std::string to_json(const Benchmark& benchmark) {
  Json json = {{"runs", true},
               {"device", device_json(benchmark.device)},
               {"load_ms", benchmark.load_ms},
               {"first_run_ms", benchmark.first_run_ms},
               {"run_ms", benchmark.run_ms},
               {"timed_runs", benchmark.timed_runs},
               {"dispatches", benchmark.stats.dispatches},
               {"pipelines", benchmark.stats.pipelines},
               {"weight_bytes", benchmark.stats.weight_bytes},
               {"activation_bytes", benchmark.stats.activation_bytes},
               {"peak_bytes", benchmark.stats.peak_bytes}};
  if (benchmark.kernels) json["kernels"] = array_of(*benchmark.kernels, kernel_json);
  return dump(json);
}

std::string trace_json(const Benchmark& benchmark) {
  Json events = Json::array();
  events.push_back({{"ph", "M"}, {"pid", 1}, {"name", "process_name"}, {"args", {{"name", benchmark.device.name}}}});
  double start = 0;
  for (const runtime::KernelProfile& kernel : benchmark.kernels.value_or(std::vector<runtime::KernelProfile>())) {
    // Whole nanoseconds, so that rounding does not make neighbours overlap.
    const double nanoseconds = std::round(kernel.milliseconds * 1e6);
    Json details = kernel_json(kernel);
    details["TFLOP/s"] = nanoseconds > 0 ? kernel.flops / nanoseconds / 1000 : 0;
    details["GB/s"] = nanoseconds > 0 ? static_cast<double>(kernel.bytes) / nanoseconds : 0;
    events.push_back({{"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"name", kernel.kind},
                      {"ts", start / 1000},
                      {"dur", nanoseconds / 1000},
                      {"args", details}});
    start += nanoseconds;
  }
  return dump({{"traceEvents", events}});
}

std::string to_json(const std::vector<runtime::DeviceInfo>& devices) { return dump(array_of(devices, device_json)); }

std::string to_json(const std::vector<ops::OperatorName>& operators) {
  return dump(array_of(operators, [](const ops::OperatorName& name) -> Json {
    return {{"domain", name.domain}, {"name", name.type}, {"since", name.since}};
  }));
}

std::string will_not_run_json(const std::string& cause) { return dump({{"runs", false}, {"error", cause}}); }

std::string indented(const std::string& json) { return Json::parse(json).dump(2); }

Tolerance read_tolerance(const std::string& path) {
  const std::vector<std::byte> bytes = read_file(path);
  try {
    const Json json = Json::parse(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    const Tolerance usual;
    return {json.value("rtol", usual.rtol), json.value("atol", usual.atol)};
  } catch (const Json::exception& error) {
    bad_usage("cannot read {}: {}", quote(path), error.what());
  }
}

}  // namespace weft::cli
