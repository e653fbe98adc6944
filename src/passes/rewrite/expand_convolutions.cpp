#include "passes/layout/segments.h"
#include "passes/rewrite/rewrites.h"

namespace weft::passes {
namespace {

// With fewer outputs than this in a group, as in a depthwise convolution, a matmul's tiles would be nearly empty.
constexpr int64_t kMinMatmulColumns = 4;

// [groups, output positions, taps x channels of a group]
Value im2col(const Node& conv, Value image, Value filter, const Dim& groups) {
  const auto& [strides, dilations] = std::get<ConvWindow>(conv.attributes);
  for (int i = 0; i < std::ssize(strides); ++i)
    image = windows(image, i + 1, conv.shape[i + 1], strides[i], filter.dim(i), dilations[i]);
  const Dim rows = conv.size() / conv.dim(-1), depth = depth_of(conv);
  const Value by_group =
      reshape(move_axis(image, conv.rank() - 1, -1), {rows, depth / filter.dim(-2), groups, filter.dim(-2)});
  return reshape(move_axis(by_group, 2, 0), {groups, rows, depth});
}

Value expand(const Node& conv, Value image, Value filter, const Limits& limits) {
  const Dim groups = image.dim(-1) / filter.dim(-2), group_outputs = conv.dim(-1) / groups;
  const bool is_thin = groups != 1 && !is_at_most(kMinMatmulColumns, group_outputs);
  const bool is_pointwise = depth_of(conv) == filter.dim(-2);
  // Only a matmul can be split along its depth to fit the bindings.
  const bool is_large = std::max(image.size().hint(), filter.size().hint()) > elements_per_segment(conv.dtype, limits);
  if (!is_thin && !is_pointwise && !is_large && has_product_kernels(conv.dtype)) return {};

  const Value a = im2col(conv, image, filter, groups), b = reshape(filter, {depth_of(conv), groups, group_outputs});
  if (!is_thin) return reshape(move_axis(matmul(a, move_axis(b, 1, 0)), 0, 1), conv.shape);
  const DType sum_type = at_least_f32(conv.dtype);
  const Value terms = cast(unsqueeze(permute(a, {1, 2, 0}), -1), sum_type) * cast(b, sum_type);
  return reshape(cast(reduce_sum(terms, {1}), conv.dtype), conv.shape);
}

}  // namespace

Nodes expand_convolutions(const Nodes& roots, const RewriteContext& context) {
  return rewrite(roots, [&](const Node& node, const Nodes& inputs) {
    return node.op == Op::conv ? expand(node, inputs[0], inputs[1], context.target.limits) : Value();
  });
}

}  // namespace weft::passes
