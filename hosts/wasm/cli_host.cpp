// The command-line tool's host under Node. js/src/cli.ts is its other side.
#include <cstdio>

#include "abi.h"
#include "c/objects.h"
#include "cli/host.h"
#include "js_device.h"
#include "js_files.h"
#include "js_ranges.h"

namespace weft::wasm {

using Adapters = std::vector<runtime::DeviceInfo>;

namespace js {

// Calls weft_cli_add_adapter for each.
void WEFT_IMPORT(cli_list_adapters)(Adapters* adapters, Signal* done);
void WEFT_IMPORT(cli_open_device)(size_t adapter, bool default_limits, const WeftDevice** device, Signal* done);
uint32_t WEFT_IMPORT(cli_open_files)(const char* path);
const char* WEFT_IMPORT(cli_fetch)(const char* const* arguments, size_t count);
uint32_t WEFT_IMPORT(cli_open_ranges)(const char* address);
double WEFT_IMPORT(cli_free_memory)();
void WEFT_IMPORT(cli_exit)(int code);

}  // namespace js

namespace {

class NodeHost final : public cli::Host {
 public:
  std::string name() const override { return "node"; }

  Task<Adapters> list_adapters() override {
    Adapters adapters;
    Signal done;
    js::cli_list_adapters(&adapters, &done);
    co_await done;
    co_return adapters;
  }

  Task<std::shared_ptr<runtime::Device>> open_device(size_t adapter, bool default_limits) override {
    const WeftDevice* device = nullptr;
    Signal done;
    js::cli_open_device(adapter, default_limits, &device, &done);
    co_await done;
    co_return device->device;
  }

  std::shared_ptr<onnx::Files> open_files(std::string path) override {
    return std::make_shared<JsFiles>(js::cli_open_files(path.c_str()), path);
  }

  Task<std::string> fetch(std::vector<std::string> arguments) override {
    std::vector<const char*> texts;
    for (const std::string& argument : arguments) texts.push_back(argument.c_str());
    co_return js::cli_fetch(texts.data(), texts.size());
  }

  std::shared_ptr<assessor::RangeReader> open_ranges(std::string location) override {
    return std::make_shared<JsRanges>(js::cli_open_ranges(location.c_str()), location);
  }

  uint64_t free_memory() const override { return static_cast<uint64_t>(js::cli_free_memory()); }
};

std::vector<std::string> command_line;

Detached run() {
  NodeHost host;
  const int code = co_await cli::run_command_line(host, std::move(command_line));
  std::fflush(nullptr);
  js::cli_exit(code);
}

}  // namespace

// Takes over `info`.
void WEFT_EXPORT(weft_cli_add_adapter)(Adapters* adapters, runtime::DeviceInfo* info) {
  const std::unique_ptr<runtime::DeviceInfo> owned(info);
  adapters->push_back(std::move(*owned));
}

void WEFT_EXPORT(weft_cli_add_argument)(const char* argument) { command_line.emplace_back(argument); }

void WEFT_EXPORT(weft_cli_start)() { run(); }

}  // namespace weft::wasm
