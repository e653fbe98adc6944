#pragma once

#include "runtime/session.h"

namespace weft::wasm {

// Each is spelled as its type in js/src/types.ts.
std::string to_json(const std::vector<onnx::ValueInfo>& values);
std::string to_json(const std::vector<runtime::KernelProfile>& kernels);
std::string to_json(const runtime::Stats& stats);

}  // namespace weft::wasm
