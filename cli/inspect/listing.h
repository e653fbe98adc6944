#pragma once

#include "runtime/session.h"

namespace weft::inspect {

enum class Listing : uint8_t { ir, plan, schedules, wgsl };

// Runs the model, and shows what the compiler made of it.
Task<std::string> list(runtime::Session& session, runtime::Feeds feeds, Listing listing);

}  // namespace weft::inspect
