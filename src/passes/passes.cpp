#include "passes/passes.h"

namespace weft::passes {

Nodes optimize(Nodes roots, const Target& target, WeightLayouts& weights) {
  roots = widen_statistics(roots);
  roots = skip_unobserved_casts(roots);
  roots = lower_convolutions(roots);
  roots = multiply_bytes_as_floats(roots);
  roots = merge_sibling_matmuls(roots, target, weights);
  roots = place_weights(roots, target, weights);
  return split_oversized(roots, target);
}

}  // namespace weft::passes
