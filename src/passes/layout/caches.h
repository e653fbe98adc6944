#pragma once

#include "ir/target.h"
#include "passes/graph_tools.h"

// A cache is how a growing state (onnx/state.h) is stored: with
// room for more entries in each of its matrices, so that a run writes only the new ones.
namespace weft::passes {

// The room is a function of the length alone, so kernels need no further size to find an entry.
constexpr int64_t kCacheStep = 256;
inline Dim cache_capacity(const Dim& length) { return ceil_div(length, kCacheStep) * kCacheStep; }

// Whether the node is an input followed by new entries.
bool extends_input(const Node& node);

// Whether a growing state can be stored as a cache: it extends its input, or would if that were not empty.
bool can_grow_in_place(const Node& state, bool has_past, const Limits& limits);

}  // namespace weft::passes
