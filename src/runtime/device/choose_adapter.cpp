#include "runtime/device/choose_adapter.h"

#include <cctype>

namespace weft::runtime {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char c : text) lower += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace

size_t choose_adapter(std::span<const DeviceInfo> adapters, std::string_view wanted) {
  if (adapters.empty()) {
    fail(ErrorKind::device,
         "no WebGPU adapter was found; install a Vulkan, Metal or Direct3D 12 driver for your GPU, or unset "
         "VK_DRIVER_FILES and use ./weft, which brings a software one on Linux");
  }
  for (size_t i = 0; i < adapters.size(); ++i) {
    if (wanted == std::to_string(i)) return i;
  }
  // One digit is an index, even though many names contain it.
  const bool is_index = wanted.size() == 1 && std::isdigit(static_cast<unsigned char>(wanted[0])) != 0;
  std::string choices;
  for (size_t i = 0; i < adapters.size(); ++i) {
    if (!is_index && lower_case(adapters[i].name).find(lower_case(wanted)) != std::string::npos) return i;
    choices += format("\n  {}: {}", i, adapters[i].name);
  }
  fail(ErrorKind::device, "no adapter matches {}; choose one of:{}", quote(wanted), choices);
}

}  // namespace weft::runtime
