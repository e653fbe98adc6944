#pragma once

#include "compiler/pipeline.h"

// Tries the chunk planner's proposals, since only a finished plan shows what it takes.
namespace weft::compiler {

// Within the options' budget.
Compiled chunk_to_fit(const ir::Nodes& results, const ir::Target& target, const Options& options);

// Where `whole` has very large activations, a smaller plan that takes hardly any more time. Otherwise `whole`.
Compiled chunk_if_free(Compiled whole, const ir::Nodes& results, const ir::Target& target, const Options& options);

}  // namespace weft::compiler
