#pragma once

#include <string>

#include "onnx/model.h"
#include "runtime/device/device.h"

namespace weft::cli {

// "float32[batch, 3, ?]".
std::string describe(const onnx::ValueInfo& value);
// The name and backend, with a warning if it is software.
std::string describe(const runtime::DeviceInfo& device);
std::string describe_element(const ir::HostTensor& tensor, int64_t index);
// The optional features in use, as WebGPU spells them.
std::vector<std::string> feature_names(const runtime::DeviceInfo& device);

}  // namespace weft::cli
