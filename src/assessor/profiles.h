#pragma once

#include <string_view>

#include "runtime/device.h"

namespace weft::assessor {

// A device to plan for.
struct Profile {
  runtime::DeviceInfo info;
  uint64_t memory = 0;  // The budget, unless the caller gives one. 0 means no bound.
};

// Fails with a list of the names.
Profile profile_named(std::string_view name);

}  // namespace weft::assessor
