#pragma once

#include "ir/graph.h"

namespace weft::inspect {

// Checks that every node is well formed, and throws an internal error that names the pass if one is not. It is a
// compiler::PassObserver, which tests and `WEFT_VERIFY=1` install. It goes by the hints, and guards nothing.
void verify(std::string_view pass, const ir::Nodes& roots);

}  // namespace weft::inspect
