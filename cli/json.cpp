#include "cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "cli/describe.h"
#include "cli/io.h"

namespace weft::cli {
namespace {

std::string dump(const Json& json) { return indented(json.text()); }

Json device_json(const runtime::DeviceInfo& device) {
  const ir::Target& target = device.target;
  const auto matrix_json = [](const ir::SubgroupMatrix& matrix) {
    return Json::object({{"component", ir::name(matrix.component)},
                         {"result", ir::name(matrix.result)},
                         {"m", matrix.m},
                         {"n", matrix.n},
                         {"k", matrix.k},
                         {"typed", matrix.is_typed}});
  };
  const Json limits = Json::object({{"max_buffer_size", target.limits.max_buffer_size},
                                    {"max_binding_size", target.limits.max_binding_size},
                                    {"max_storage_buffers", target.limits.max_storage_buffers},
                                    {"max_workgroup_memory", target.limits.max_workgroup_memory},
                                    {"max_invocations", target.limits.max_invocations},
                                    {"max_workgroups_per_dimension", target.limits.max_workgroups_per_dimension}});
  return Json::object({{"name", device.name},
                       {"vendor", device.vendor},
                       {"backend", device.backend},
                       {"software", device.software},
                       {"features", Json::array(feature_names(device))},
                       {"min_subgroup_size", target.min_subgroup_size},
                       {"max_subgroup_size", target.max_subgroup_size},
                       {"subgroup_matrices", Json::array(target.subgroup_matrices, matrix_json)},
                       {"limits", limits}});
}

Json kernel_json(const inspect::KernelProfile& kernel) {
  return Json::object({{"kind", kernel.kind},
                       {"result", kernel.result},
                       {"ms", kernel.milliseconds},
                       {"flops", kernel.flops},
                       {"bytes", kernel.bytes},
                       {"nodes", Json::array(kernel.nodes)}});
}

}  // namespace

std::string to_json(const std::vector<CaseResult>& cases) {
  const auto case_json = [](const CaseResult& result) {
    return Json::object({{"name", result.name},
                         {"passed", !result.error},
                         {"dispatches", result.dispatches},
                         {"error", result.error ? Json(*result.error) : Json()}});
  };
  return dump(Json::object({{"cases", Json::array(cases, case_json)}}));
}

std::string to_json(const Benchmark& benchmark) {
  Json json = Json::object({{"runs", true},
                            {"device", device_json(benchmark.device)},
                            {"load_ms", benchmark.load_ms},
                            {"first_run_ms", benchmark.first_run_ms},
                            {"run_ms", benchmark.run_ms},
                            {"timed_runs", benchmark.timed_runs},
                            {"dispatches", benchmark.stats.dispatches},
                            {"pipelines", benchmark.stats.pipelines},
                            {"weight_bytes", benchmark.stats.weight_bytes},
                            {"activation_bytes", benchmark.stats.activation_bytes},
                            {"peak_bytes", benchmark.stats.peak_bytes}});
  if (benchmark.kernels) json.add("kernels", Json::array(*benchmark.kernels, kernel_json));
  return dump(json);
}

std::string trace_json(const Benchmark& benchmark) {
  const Json process = Json::object({{"name", benchmark.device.name}});
  std::vector<Json> events = {Json::object({{"ph", "M"}, {"pid", 1}, {"name", "process_name"}, {"args", process}})};
  double start = 0;
  for (const inspect::KernelProfile& kernel : benchmark.kernels.value_or(std::vector<inspect::KernelProfile>())) {
    // Whole nanoseconds, so that rounding does not make neighbours overlap.
    const double nanoseconds = std::round(kernel.milliseconds * 1e6);
    Json details = kernel_json(kernel);
    details.add("TFLOP/s", nanoseconds > 0 ? kernel.flops / nanoseconds / 1000 : 0);
    details.add("GB/s", nanoseconds > 0 ? static_cast<double>(kernel.bytes) / nanoseconds : 0);
    events.push_back(Json::object({{"ph", "X"},
                                   {"pid", 1},
                                   {"tid", 1},
                                   {"name", kernel.kind},
                                   {"ts", start / 1000},
                                   {"dur", nanoseconds / 1000},
                                   {"args", details}}));
    start += nanoseconds;
  }
  return dump(Json::object({{"traceEvents", Json::array(events)}}));
}

std::string to_json(const std::vector<runtime::DeviceInfo>& devices) { return dump(Json::array(devices, device_json)); }

std::string to_json(const std::vector<ops::OperatorName>& operators) {
  return dump(Json::array(operators, [](const ops::OperatorName& name) {
    return Json::object({{"domain", name.domain}, {"name", name.type}, {"since", name.since}});
  }));
}

std::string will_not_run_json(const std::string& cause) {
  return dump(Json::object({{"runs", false}, {"error", cause}}));
}

std::string indented(const std::string& json) { return nlohmann::ordered_json::parse(json).dump(2); }

Tolerance read_tolerance(const std::string& path) {
  const std::vector<std::byte> bytes = read_file(path);
  try {
    const auto json =
        nlohmann::json::parse(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    const Tolerance usual;
    return {json.value("rtol", usual.rtol), json.value("atol", usual.atol)};
  } catch (const nlohmann::json::exception& error) {
    bad_usage("cannot read {}: {}", quote(path), error.what());
  }
}

}  // namespace weft::cli
