#pragma once

#include "ir/target.h"
#include "passes/graph_tools.h"
#include "passes/rewrite/weight_layouts.h"

// Graph rewrites. Each takes the roots of a graph and returns roots with the same values. compiler/pipeline.cpp has
// their order.

namespace weft::passes {

struct RewriteContext {
  const Target& target;
  WeightLayouts& weights;
};

// Keeps half-precision sums, the squares that they add up, and what is derived from them in f32.
// Quotients of two results that were computed in f32 are taken before rounding.
Nodes widen_statistics(const Nodes& roots);

// Hands a result that was computed in f32 straight to its only reader, if that computes in f32 and nothing can tell.
Nodes skip_unobserved_casts(const Nodes& roots);

// Spells as a matmul or a sum the convolutions that need no kernel of their own, such as pointwise and depthwise ones.
Nodes expand_convolutions(const Nodes& roots, const RewriteContext& context);

// Turns matmuls of one input with several weights (Q, K and V) into one.
Nodes merge_sibling_matmuls(const Nodes& roots, const RewriteContext& context);

// Stores weights in the order that they are read, and reads them from where they are stored.
Nodes place_weights(const Nodes& roots, const RewriteContext& context);

// Breaks up what is too much for one kernel: long reductions, wide concats, 64-bit matmuls.
Nodes split_oversized(const Nodes& roots, const RewriteContext& context);

inline bool has_product_kernels(DType type) { return bit_width(type) < 64 && type != DType::boolean; }

}  // namespace weft::passes
