#pragma once

#include "ir/target.h"
#include "passes/rewrite.h"

// A KV cache is a result that comes back as an input and is extended along its last axis but one. It is stored with
// room for more entries in each of its matrices, so that a run writes only the new ones.
namespace weft::passes {

// The room is a function of the length alone, so kernels need no further size to find an entry.
constexpr int64_t kCacheStep = 256;
inline Dim cache_capacity(const Dim& length) { return ceil_div(length, kCacheStep) * kCacheStep; }

// Whether the node is an input followed by new entries.
bool extends_input(const Node& node);

// The roots that are stored as caches: those that extend an input, and those that would if it were not empty.
Nodes find_caches(const Nodes& roots, const std::vector<Shape>& input_shapes, const Limits& limits);

}  // namespace weft::passes
