#pragma once

#include "cli/options.h"
#include "runtime/session.h"

namespace weft::cli {

// Reads the inputs that the user gave, and generates the others, saying so.
runtime::Feeds make_feeds(const std::vector<onnx::ValueInfo>& inputs, const Options& options);

}  // namespace weft::cli
