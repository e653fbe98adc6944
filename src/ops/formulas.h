#pragma once

#include "ops/node.h"

// Numerical formulas shared by several families.
namespace weft::ops {

// Half-precision floats as float32, which holds their sums, squares and constants. Other types stay as they are.
Value widened(Value x);
// Like `widened`, but integers become float32 too.
Value as_float(Value x);
// Fails unless `x` holds integers.
Value as_int32(Value x);
// A size as a scalar of a float type.
Value real_size(Graph& graph, DType type, const Dim& size);
// x * factor, without rounding the factor to x's type.
Value scaled(Value x, double factor);
// x plus the node's input `index`, if it has one.
Value plus_input(Node& n, size_t index, Value x);
// Drops axes of size 1.
Value without_axes(Value x, const Axes& axes);

// Tested on the bits, since a GPU may assume that no float is infinite.
Value is_infinite(Value x);
// log(1 + x) and exp(x) - 1, accurate near zero.
Value log1p(Value x);
Value expm1(Value x);
// log(exp(a) + exp(b)), without overflow.
Value log_add_exp(Value a, Value b);
Value sigmoid(Value x);
Value silu(Value x);
Value softplus(Value x);
Value softsign(Value x);
Value elu(Value x, double alpha);
Value leaky_relu(Value x, double slope);
Value hard_sigmoid(Value x, double slope, double offset);
Value hard_swish(Value x);
Value gelu(Value x);
Value tanh_gelu(Value x);
// The `activation` that ORT's optimizer has merged into the node, if any.
Value fused_activation(Node& n, Value x);

// The one spelling that the compiler turns into flash attention.
Value softmax(Value x, const Axes& axes);
// log(sum(exp(shifted))) where the largest term is 0. Its exponential is added apart, or it would swallow tiny ones.
Value log_sum_exp_shifted(Value shifted, const Axes& axes);
Value log_softmax(Value x, const Axes& axes);
// The int32 position of the first (or last) minimum or maximum. The axis remains, and NaN wins.
Value arg_extreme(Value x, int axis, Reduction how, bool last = false);

// A tensor in float32, scaled to unit variance, and the statistics that were used.
struct Normalized {
  Value values, mean, variance, inverse_deviation;
};
Normalized standardize(Value x, const Axes& axes, double epsilon);
// Divides by the root mean square, taking the mean to be zero.
Normalized rms_normalize(Value x, const Axes& axes, double epsilon);

// A bijection on uint32 in which every input bit affects every output bit.
Value scramble(Value x);

// NumPy's matmul, which also takes vectors.
Value matrix_product(Value a, Value b, Accuracy accuracy = Accuracy::full);

}  // namespace weft::ops
