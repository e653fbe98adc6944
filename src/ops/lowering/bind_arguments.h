#pragma once

#include "ops/lowering/lower.h"

namespace weft::ops {

// Gives the arguments of a stage their nodes and symbols, and starts its signature.
std::vector<ir::Bundle<ir::Value>> bind_arguments(const Arguments& arguments, const LowerOptions& options,
                                                  LoweredStage& stage);

// A symbol for a value that the host knows at each call.
ir::Dim element_symbol(ir::Symbols& symbols, std::string name, int64_t hint);

}  // namespace weft::ops
