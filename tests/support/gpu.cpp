#include "support/gpu.h"

#include "native/adapters.h"
#include "runtime/choose_adapter.h"

namespace weft::test {
namespace {

// Never freed: the driver's own destructors may run first at exit.
const std::shared_ptr<runtime::Device>& open_for_good(bool default_limits) {
  static const auto* adapters = new native::Adapters;
  return *new auto(adapters->open(runtime::choose_adapter(adapters->list(), ""), default_limits));
}

}  // namespace

std::shared_ptr<runtime::Device> gpu() {
  static const auto& device = open_for_good(false);
  return device;
}

std::shared_ptr<runtime::Device> default_limits_gpu() {
  static const auto& device = open_for_good(true);
  return device;
}

}  // namespace weft::test
