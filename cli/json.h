#pragma once

#include "cli/compare.h"
#include "inspect/profile.h"
#include "ops/lowering/table.h"

// All the JSON that the commands read and write. Scripts rely on its keys.
namespace weft::cli {

struct CaseResult {
  std::string name;
  uint64_t dispatches = 0;  // The most that any of its data sets took.
  std::optional<std::string> error;
};

struct Benchmark {
  runtime::DeviceInfo device;
  double load_ms = 0, first_run_ms = 0, run_ms = 0;
  size_t timed_runs = 0;
  runtime::Stats stats;
  std::optional<std::vector<inspect::KernelProfile>> kernels;
};

std::string to_json(const std::vector<CaseResult>& cases);
std::string to_json(const Benchmark& benchmark);
std::string to_json(const std::vector<runtime::DeviceInfo>& devices);
std::string to_json(const std::vector<ops::OperatorName>& operators);
// The profiled kernels, end to end, in the Trace Event Format.
std::string trace_json(const Benchmark& benchmark);
std::string will_not_run_json(const std::string& cause);
std::string indented(const std::string& json);

// From a case's data.json.
Tolerance read_tolerance(const std::string& path);

}  // namespace weft::cli
