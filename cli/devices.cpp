#include "cli/commands.h"
#include "cli/describe.h"
#include "cli/io.h"
#include "cli/json.h"
#include "runtime/device/choose_adapter.h"

namespace weft::cli {
namespace {

void show_device(size_t index, const runtime::DeviceInfo& device) {
  const ir::Target& target = device.target;
  const std::vector<std::string> features = feature_names(device);
  show("{}: {}", index, describe(device));
  show("   features          {}", features.empty() ? "none" : join(features, ", "));
  if (target.max_subgroup_size > 0) {
    show("   subgroup size     {} to {}", target.min_subgroup_size, target.max_subgroup_size);
  }
  for (const ir::SubgroupMatrix& matrix : target.subgroup_matrices) {
    show("   subgroup matrix   {}x{}x{}, {} into {}", matrix.m, matrix.n, matrix.k, ir::name(matrix.component),
         ir::name(matrix.result));
  }
  show("   largest buffer    {}", format_bytes(target.limits.max_buffer_size));
  show("   largest binding   {}", format_bytes(target.limits.max_binding_size));
  show("   storage buffers   {} a kernel", target.limits.max_storage_buffers);
  show("   workgroup         {} invocations, {} of memory", target.limits.max_invocations,
       format_bytes(target.limits.max_workgroup_memory));
}

}  // namespace

Task<ExitCode> devices_command(Host& host, const Options& options) {
  const std::vector<runtime::DeviceInfo> adapters = co_await host.list_adapters();
  const size_t first = runtime::choose_adapter(adapters, options.device);
  const size_t end = options.device.empty() ? adapters.size() : first + 1;
  std::vector<runtime::DeviceInfo> devices;
  for (size_t index = first; index < end; ++index) {
    const auto device = co_await host.open_device(index, options.default_limits);
    devices.push_back(device->info());
    if (!options.json) show_device(index, devices.back());
  }
  if (options.json) show("{}", to_json(devices));
  co_return kSuccess;
}

}  // namespace weft::cli
