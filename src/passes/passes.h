#pragma once

#include "ir/target.h"
#include "passes/rewrite.h"
#include "passes/weight_layouts.h"

// Graph rewrites. Each takes the roots of a graph and returns roots with the same values.
namespace weft::passes {

// Runs the passes below in order.
Nodes optimize(Nodes roots, const Target& target, WeightLayouts& weights);

// Keeps half-precision sums, the squares that they add up, and what is derived from them in f32.
// Quotients of two results that were computed in f32 are taken before rounding.
Nodes widen_statistics(const Nodes& roots);
// Hands a result that was computed in f32 straight to its only reader, if that computes in f32 and nothing can tell.
Nodes skip_unobserved_casts(const Nodes& roots);
// Spells each convolution as a product with a window view of its input.
Nodes lower_convolutions(const Nodes& roots);
// Multiplies 8-bit integers as f16, where the product is converted to floats anyway.
Nodes multiply_bytes_as_floats(const Nodes& roots);
// Turns matmuls of one input with several weights (Q, K and V) into one.
Nodes merge_sibling_matmuls(const Nodes& roots, const Target& target, WeightLayouts& weights);
// Stores weights in the order that they are read, and reads them from where they are stored.
Nodes place_weights(const Nodes& roots, const Target& target, WeightLayouts& weights);
// Breaks up what is too much for one kernel: long reductions, wide concats, 64-bit matmuls.
Nodes split_oversized(const Nodes& roots, const Target& target);

}  // namespace weft::passes
