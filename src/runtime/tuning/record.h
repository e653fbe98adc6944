#pragma once

#include "runtime/device/device.h"

// A device's tuned schedules, as the text that its host keeps. The first line names Weft's version and the device, and
// a record with any other is ignored. Each further line has a key and a schedule. Those are only ever compared with
// real candidates, so a damaged line cannot lead to a wrong kernel.
namespace weft::runtime {

// Fills in Device::tuned_schedules, unless that has been done.
Task<> load_tuning(Device& device);
void save_tuning(Device& device);

}  // namespace weft::runtime
