#pragma once

#include <string_view>

#include "runtime/device/device.h"

namespace weft::assessor {

// A device to plan for.
struct Profile {
  runtime::DeviceInfo info;
  uint64_t memory = 0;  // The budget, unless the caller gives one. 0 means no bound.
};

// Fails with a list of the names.
Profile profile_named(std::string_view name);

inline bool is_profile_path(std::string_view wanted) { return wanted.find_first_of("./\\") != std::string::npos; }
// One of the devices in the `text` that `weft devices --json` wrote to `path`, chosen as by --device.
Profile saved_profile(std::string_view text, const std::string& path, const std::string& adapter);

}  // namespace weft::assessor
