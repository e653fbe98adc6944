#pragma once

#include "ir/splice.h"
#include "ir/target.h"
#include "passes/graph_tools.h"

// A cache is how a growing state (onnx/state.h) is stored: with
// room for more entries in each of its matrices, so that a run writes only the new ones.
namespace weft::passes {

// The room is a function of the length alone, so kernels need no further size to find an entry.
constexpr int64_t kCacheStep = 256;
inline Dim cache_capacity(const Dim& length) { return ceil_div(length, kCacheStep) * kCacheStep; }

// How a cache comes from the one before.
struct Extension {
  const Node* past;  // An input, whose first entries it keeps. Null if it has only new ones.
  const Node* fresh;
  std::optional<Splice> splice{};  // If its rows differ. Otherwise the fresh entries come last.
};
Extension extension_of(const Node& cache);

// The part of a state that can be stored as a cache, or null. That is all of it, or all but the zeros that pad it to a
// fixed size. It must extend its input, unless that is empty or none of it is kept.
const Node* growing_part(const Node& state, bool has_past, const Limits& limits);

}  // namespace weft::passes
