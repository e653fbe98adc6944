#include "support/gpu.h"

#include <optional>

#include "native/adapters.h"
#include "runtime/device/choose_adapter.h"

namespace weft::test {
namespace {

std::optional<native::Adapters> adapters;
std::shared_ptr<runtime::Device> devices[2];

std::shared_ptr<runtime::Device> shared_device(bool default_limits) {
  if (!adapters) adapters.emplace();
  std::shared_ptr<runtime::Device>& device = devices[default_limits ? 1 : 0];
  if (!device) device = adapters->open(runtime::choose_adapter(adapters->list(), ""), default_limits);
  return device;
}

}  // namespace

std::shared_ptr<runtime::Device> gpu() { return shared_device(false); }

std::shared_ptr<runtime::Device> default_limits_gpu() { return shared_device(true); }

void close_gpus() {
  for (std::shared_ptr<runtime::Device>& device : devices) device.reset();
  adapters.reset();
}

}  // namespace weft::test
