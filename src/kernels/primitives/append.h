#pragma once

#include "kernels/emit/formula.h"

namespace weft::kernels {

// Computes a cache's new entries at `lanes`, which are positions in the whole cache, and stores them.
void store_entries(Body& body, const Node* cache, const Lanes& lanes);

}  // namespace weft::kernels
