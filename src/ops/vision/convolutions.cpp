#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantization/quantized.h"
#include "ops/vision/convolving.h"
#include "ops/vision/window.h"

namespace weft::ops {
namespace {

Value conv_op(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3);
  return with_bias(n, 2, convolve(n, x, input_of_rank(n, 1, x.rank())));
}

Value fused_conv(Node& n) { return fused_activation(n, plus_input(n, 3, conv_op(n))); }

Value nhwc_fused_conv(Node& n) {
  const Value x = move_axis(input_of_rank_at_least(n, 0, 3), -1, 1);
  const Value y = with_bias(n, 2, convolve(n, x, input_of_rank(n, 1, x.rank())));
  return fused_activation(n, plus_input(n, 3, move_axis(y, 1, -1)));
}

Value nhwc_conv(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3), w = input_of_rank(n, 1, x.rank());
  return move_axis(with_bias(n, 2, convolve(n, move_axis(x, -1, 1), move_axis(w, -1, 1))), 1, -1);
}

// The int32 convolution of x and the weights, each less its zero point. The other arguments are input positions.
Value convolve_integers(Node& n, Value x, size_t weights, size_t x_zero, size_t w_zero) {
  x = cast(x, DType::i32);
  Value w = cast(input_of_rank(n, weights, x.rank()), DType::i32);
  if (n.has_input(x_zero)) x = x - cast(scalar_input(n, x_zero), DType::i32);
  if (n.has_input(w_zero))
    w = w - per_channel("w_zero_point", cast(n.input(w_zero), DType::i32), w.dim(0), 0, w.rank());
  return convolve(n, x, w);
}

Value conv_integer(Node& n) { return convolve_integers(n, input_of_rank_at_least(n, 0, 3), 1, 2, 3); }

Value qlinear_conv(Node& n) {
  const int channels = n.flag_attr("channels_last") ? -1 : 1;
  const Value x = move_axis(input_of_rank_at_least(n, 0, 3), channels, 1);
  const Value sums = with_bias(n, 8, convolve_integers(n, x, 3, 2, 5));
  const Value w_scale = per_channel("w_scale", n.input(4), sums.dim(1), 1, sums.rank());
  const Value scale = precise_div(scalar_input(n, 1) * w_scale, scalar_input(n, 6));
  const Value zero = scalar_input(n, 7);
  return move_axis(saturate_to(cast(sums, DType::f32) * scale, zero, zero.dtype()), 1, channels);
}

Value col2im(Node& n) {
  const Value columns = input_of_rank(n, 0, 3);
  const Shape image = shape_input(n, 1), block = shape_input(n, 2);
  check_count("block_shape", block.size(), image.size());
  const Window window = read_window(n, block);
  const int rank = static_cast<int>(image.size());
  Shape counts;
  for (int i = 0; i < rank; ++i) counts.push_back(window[i].count(image[i]));
  const Shape planes = {columns.dim(0), columns.dim(1) / product(block)};
  check_shape("the input", columns, {planes[0], planes[1] * product(block), product(counts)});
  return add_patches(reshape(columns, joined({planes, block, counts})), window, image);
}

constexpr Operator kOperators[] = {
    {"Col2Im", 18, col2im},
    {"Conv", 1, conv_op},
    {"ConvInteger", 10, conv_integer},
    {"FusedConv", 1, fused_conv, kMicrosoft},
    {"NhwcConv", 1, nhwc_conv, kMicrosoft},
    {"NhwcFusedConv", 1, nhwc_fused_conv, kMicrosoft},
    {"QLinearConv", 10, qlinear_conv},
    {"QLinearConv", 1, qlinear_conv, kMicrosoft},
};

}  // namespace

Family convolutions_operators() { return kOperators; }

}  // namespace weft::ops
