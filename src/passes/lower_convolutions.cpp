#include <algorithm>

#include "passes/passes.h"

namespace weft::passes {
namespace {

// With fewer outputs than this in a group, as in a depthwise convolution, a matmul's tiles would be nearly empty.
constexpr int64_t kMinMatmulColumns = 4;

// [N, C, output positions..., kernel taps...]
Value patches(const Node& conv, Value x, Value w) {
  const int spatial = conv.rank() - 2;
  Shape before = {0, 0};
  Shape after = {0, 0};
  for (int i = 0; i < spatial; ++i) {
    // The last window ends within the padding that the kernel's own span allows.
    const Dim span = (w.dim(i + 2) - 1) * conv.steps[spatial + i] + 1;
    const Dim overhang = (conv.shape[i + 2] - 1) * conv.steps[i] + span - conv.offsets[i] - x.dim(i + 2);
    before.push_back(conv.offsets[i]);
    after.push_back(overhang.is_constant() ? larger(overhang, 0)
                                           : span + conv.steps[i] + larger(overhang - span - conv.steps[i], 0));
  }
  x = pad(x, before, after, 0);
  for (int i = 0; i < spatial; ++i)
    x = windows(x, i + 2, conv.shape[i + 2], conv.steps[i], w.dim(i + 2), conv.steps[spatial + i]);
  return x;
}

Axes joined(std::initializer_list<Axes> parts) {
  Axes axes;
  for (const Axes& part : parts) axes.insert(axes.end(), part.begin(), part.end());
  return axes;
}

// Channels come last in both operands and in the result, so that neighbouring lanes read neighbouring memory.
Value lower(const Node& conv, Value x, Value w) {
  const int spatial = conv.rank() - 2;
  const Dim& group_inputs = w.dim(1);
  const Dim groups = x.dim(1) / group_inputs;
  const Dim group_outputs = w.dim(0) / groups;
  const Dim depth = w.size() / w.dim(0);
  const Dim rows = conv.size() / w.dim(0);

  const Value taps = permute(patches(conv, x, w), joined({{0}, consecutive_axes(2 * spatial, 2), {1}}));
  const Value by_group = reshape(taps, {rows, depth / group_inputs, groups, group_inputs});
  const Value a = reshape(move_axis(by_group, 2, 0), {groups, rows, depth});
  const Value b = move_axis(
      reshape(permute(w, joined({consecutive_axes(spatial, 2), {1, 0}})), {depth, groups, group_outputs}), 1, 0);

  Value products;
  if (groups == 1 || is_at_most(kMinMatmulColumns, group_outputs)) {
    products = move_axis(matmul(a, b), 0, 1);
  } else {
    const DType sum_type = at_least_f32(conv.dtype);
    const Value terms = cast(unsqueeze(permute(a, {1, 2, 0}), -1), sum_type) * cast(move_axis(b, 0, 1), sum_type);
    products = cast(reduce_sum(terms, {1}), conv.dtype);
  }
  Shape channels_last = conv.shape;
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  return move_axis(reshape(products, channels_last), -1, 1);
}

}  // namespace

Nodes lower_convolutions(const Nodes& roots) {
  return rewrite(roots, [](const Node& node, const Nodes& inputs) {
    return node.op == Op::conv ? lower(node, inputs[0], inputs[1]) : Value();
  });
}

}  // namespace weft::passes
