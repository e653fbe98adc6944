#pragma once

#include <memory>

#include "runtime/device/device.h"

namespace weft::test {

// The best adapter with all its features and limits. It is opened once; a machine without one fails the test.
std::shared_ptr<runtime::Device> gpu();
// The same adapter with WebGPU's default limits and no optional feature.
std::shared_ptr<runtime::Device> default_limits_gpu();
// For the end of `main`: at exit, the driver's own destructors may run first.
void close_gpus();

}  // namespace weft::test
