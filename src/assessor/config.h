#pragma once

#include "assessor/reading/range_reader.h"
#include "runtime/size_solver.h"

namespace weft::assessor {

// The sizes that config.json and preprocessor_config.json give, by the names that exporters use for free dimensions.
// Those files lie beside the reader's own, and need not exist. The sizes are good guesses, and no more.
Task<runtime::Sizes> configured_sizes(RangeReader& reader);

}  // namespace weft::assessor
