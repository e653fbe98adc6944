#pragma once

#include "ir/target.h"
#include "passes/group.h"

namespace weft::passes {

struct FuseOptions {
  bool enabled = true;  // Off, every primitive but the views is a group of its own.
  bool merges = true;   // Whether groups absorb others as prologues and outputs. Such groups cannot be chunked.
  Nodes caches{};       // The roots to store with room to grow.
};

// Cuts the graph into kernels, in an order in which they can run. Roots that are leaves need none.
Groups fuse(const Nodes& roots, const Target& target, const FuseOptions& options = {});

}  // namespace weft::passes
