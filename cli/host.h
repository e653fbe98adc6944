#pragma once

#include <memory>
#include <string>
#include <vector>

#include "assessor/reading/range_reader.h"
#include "runtime/device/device.h"

namespace weft::cli {

// What the commands need from the platform beyond the standard library.
class Host {
 public:
  virtual ~Host() = default;
  // As --host spells it: "native" or "node".
  virtual std::string name() const = 0;

  // The usable adapters, best first; none is not an error. Only their names, vendors and backends are read.
  virtual Task<std::vector<runtime::DeviceInfo>> list_adapters() = 0;
  // Opens an adapter of that list with all it offers, or else with WebGPU's default limits and no optional feature.
  virtual Task<std::shared_ptr<runtime::Device>> open_device(size_t adapter, bool default_limits) = 0;

  // The model at a local path, and the external data beside it.
  virtual std::shared_ptr<onnx::Files> open_files(std::string path) = 0;
  // Runs the program weft-fetch ($WEFT_FETCH) with these arguments and the caller's standard error. Gives the line that
  // it printed, without the newline, or "" if it failed.
  virtual Task<std::string> fetch(std::vector<std::string> arguments) = 0;
  // Parts of the model at a URL or hf: address, and of the files beside it.
  virtual std::shared_ptr<assessor::RangeReader> open_ranges(std::string location) = 0;
  // The bytes that this process can still take, or 0 if that is unknown.
  virtual uint64_t free_memory() const = 0;
};

// Runs a command line, given without the program's name, and gives the exit code. It reports its own errors.
Task<int> run_command_line(Host& host, std::vector<std::string> arguments);

}  // namespace weft::cli
