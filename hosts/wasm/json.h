#pragma once

#include "base/json.h"
#include "inspect/profile.h"
#include "weft/weft_c.h"

namespace weft::wasm {

// Each is spelled as its type in js/src/types.ts.
Json values_json(const runtime::Session& session);  // {inputs, outputs}
Json to_json(const std::vector<inspect::KernelProfile>& kernels);
Json to_json(const WeftStats& stats);

}  // namespace weft::wasm
