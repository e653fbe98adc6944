#pragma once

#include "assessor/measuring/caller.h"

namespace weft::wasm {

// Has JavaScript call the session through its public API, so that the times include what that adds. Null if the model
// takes or gives anything that JavaScript has no tensor for.
std::unique_ptr<assessor::Caller> js_caller(runtime::Session& session, const assessor::Caches& caches);

}  // namespace weft::wasm
