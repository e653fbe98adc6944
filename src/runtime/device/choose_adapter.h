#pragma once

#include <span>
#include <string_view>

#include "runtime/device/device.h"

namespace weft::runtime {

// The index of the adapter that the user asks for, by index or by part of its name in any case; "" means the first.
size_t choose_adapter(std::span<const DeviceInfo> adapters, std::string_view wanted);

}  // namespace weft::runtime
