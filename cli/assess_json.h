#pragma once

#include "runtime/device.h"

namespace weft::cli {

// One of the devices that `weft devices --json` wrote, chosen as by --device.
runtime::DeviceInfo read_device(const std::string& path, const std::string& wanted);
std::string indented(const std::string& json);

}  // namespace weft::cli
