#pragma once

#include "passes/group.h"

// Kernels compute 16-bit floats in f32, and shader compilers merge f32 steps, so a value in a register can be more
// precise than the same value in memory. Rounding every step would cost a matmul's epilogue more than its products.
// This finds the steps whose rounding a model can observe, so that each tensor has one value however it is fused.
namespace weft::passes {

// Whether the last bit of an operand can change the node's result by a leap, as in a comparison, an index or a Cast.
bool observes(const Node& node);
// Whether each element of the result is an element of an input, or at most has another sign.
bool passes_values_on(const Node& node);
inline bool is_sum(const Node& node) {
  return node.op == Op::reduce && (node.reduction() == Reduction::sum || node.reduction() == Reduction::product);
}
// A cast from f32 to a 16-bit float that only ends an operator's formula.
inline bool is_lazy_narrowing(const Node* node) {
  return is_call_of(node, Fn::cast) && is_16_bit_float(node->dtype) && node->inputs[0]->dtype == DType::f32;
}

struct Precision {
  NodeSet rounded;  // Kernels round these to their type in registers.
  NodeSet precise;  // Quotients and roots of f32 that are rounded correctly, so that 21 / 7 is 3.
  // Products of bytes whose sums are only converted to floats. A byte less its zero point is exact in f16, and their
  // sums in f32 up to 2^24, where the conversion would round them too. So they may be multiplied as floats, on tensor
  // cores.
  NodeSet float_products;
};

// An observer sees every step before it rounded, back to the results of sums and norms, whose last bits depend on the
// order of their terms anyway. A value that several kernels compute is rounded in all of them. Roots count as
// observed if a later stage reads them, since nothing is known of what it does.
Precision choose_precision(const Groups& groups, const Nodes& roots, bool roots_are_observed);

}  // namespace weft::passes
