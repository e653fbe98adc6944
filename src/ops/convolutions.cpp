#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantized.h"
#include "ops/window.h"

namespace weft::ops {
namespace {

// One number, or one for each of the `count` positions of `axis`.
Value per_channel(std::string_view what, Value values, const Dim& count, int axis, int rank) {
  if (values.size() == 1) return reshape(values, {});
  check_shape(what, values, {count});
  return placed(values, axis, rank);
}

Value with_bias(Node& n, size_t index, Value y) {
  return n.has_input(index) ? y + per_channel("the bias", n.input(index), y.dim(1), 1, y.rank()) : y;
}

// `channels` is how many the weights expect of x.
void check_groups(Value x, Value w, const Dim& channels, int64_t groups) {
  if (!is_equal(x.dim(1), channels) || !is_equal(w.dim(0) % groups, 0)) {
    invalid("a weight of {} does not fit {} channels in {} groups", describe(w.dtype(), w.shape()), x.dim(1).hint(),
            groups);
  }
}

Value convolve(Node& n, Value x, Value w) {
  const int64_t groups = positive_attr(n, "group", 1);
  check_groups(x, w, w.dim(1) * groups, groups);
  Convolution parameters;
  for (const WindowAxis& axis : read_window(n, kernel_of(n, w), spatial_shape(x))) {
    parameters.strides.push_back(axis.stride);
    parameters.dilations.push_back(axis.dilation);
    parameters.pad_before.push_back(axis.before);
    parameters.pad_after.push_back(axis.after);
  }
  return conv(x, w, parameters);
}

Value conv_op(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3);
  return with_bias(n, 2, convolve(n, x, input_of_rank(n, 1, x.rank())));
}

Value fused_conv(Node& n) {
  return fused_activation(n, plus_input(n, 3, conv_op(n)), n.floats_attr("activation_params"));
}

Value nhwc_conv(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3), w = input_of_rank(n, 1, x.rank());
  return move_axis(with_bias(n, 2, convolve(n, move_axis(x, -1, 1), move_axis(w, -1, 1))), 1, -1);
}

// The int32 convolution of input 0 and the weights, each less its zero point. The arguments are input positions.
Value convolve_integers(Node& n, size_t weights, size_t x_zero, size_t w_zero) {
  Value x = cast(input_of_rank_at_least(n, 0, 3), DType::i32);
  Value w = cast(input_of_rank(n, weights, x.rank()), DType::i32);
  if (n.has_input(x_zero)) x = x - cast(scalar_input(n, x_zero), DType::i32);
  if (n.has_input(w_zero))
    w = w - per_channel("w_zero_point", cast(n.input(w_zero), DType::i32), w.dim(0), 0, w.rank());
  return convolve(n, x, w);
}

Value conv_integer(Node& n) { return convolve_integers(n, 1, 2, 3); }

Value qlinear_conv(Node& n) {
  const Value sums = with_bias(n, 8, convolve_integers(n, 3, 2, 5));
  const Value w_scale = per_channel("w_scale", n.input(4), sums.dim(1), 1, sums.rank());
  const Value scale = precise_div(scalar_input(n, 1) * w_scale, scalar_input(n, 6));
  const Value zero = scalar_input(n, 7);
  return saturate_to(cast(sums, DType::f32) * scale, zero, zero.dtype());
}

// The output's spatial sizes. Sets the window's padding to what is cropped from the full result.
Shape transposed_extents(Node& n, Window& window, const Shape& extents) {
  const size_t rank = window.size();
  const std::string auto_pad = read_auto_pad(n);
  std::vector<int64_t> extra = n.ints_attr("output_padding"), wanted = n.ints_attr("output_shape");
  if (extra.empty()) extra.assign(rank, 0);
  check_count("output_padding", extra.size(), rank);
  if (wanted.size() == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) check_count("output_shape", wanted.size(), rank);
  Shape result;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window[i];
    const Dim full = (extents[i] - 1) * axis.stride + axis.span() + extra[i];
    if (wanted.empty() && auto_pad == "NOTSET") {
      result.push_back(full - axis.before - axis.after);
    } else {
      result.push_back(!wanted.empty()       ? wanted[i]
                       : auto_pad == "VALID" ? full
                                             : smaller(extents[i] * axis.stride, full));
      share_padding(axis, larger(full - result[i], 0), auto_pad == "SAME_UPPER");
    }
    if (is_less(result[i], 0)) invalid("the output would have size {}; use smaller pads", result[i].hint());
  }
  return result;
}

// Splits a kernel axis into [phase, tap], where output q * stride + phase takes its taps from the inputs up to q.
Value split_into_phases(Value w, int axis, WindowAxis& window) {
  if (window.stride > 1 && window.dilation > 1) {
    const Value spread = merge_axes(pad_axis(unsqueeze(w, axis + 1), axis + 1, 0, window.dilation - 1, 0), axis, 2);
    w = slice(spread, axis, 0, window.span());
    window.dilation = 1;
  }
  window.size = ceil_div(w.dim(axis), window.stride);
  w = pad_axis(w, axis, 0, window.size * window.stride - w.dim(axis), 0);
  return move_axis(reversed(split_axis(w, axis, {window.size, window.stride}), axis), axis, axis + 1);
}

// One convolution of stride 1 computes each phase of the stride as a channel of its own, and the phases are then
// interleaved. Unlike spreading the input out with zeros, this wastes no multiplications.
Value conv_transpose(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3);
  Value w = input_of_rank(n, 1, x.rank());
  const int rank = x.rank() - 2;
  const int64_t groups = positive_attr(n, "group", 1);
  check_groups(x, w, w.dim(0), groups);
  Window window = read_window(n, kernel_of(n, w));
  const Shape extents = transposed_extents(n, window, spatial_shape(x));
  const Dim channels = w.dim(1) * groups;

  // [group, in, out, (phase, tap)...] becomes [(group, phase..., out), in, tap...], which leaves channels innermost.
  w = split_axis(w, 0, {groups, w.dim(0) / groups});
  Axes order = {0};
  for (int i = 0; i < rank; ++i) {
    w = split_into_phases(w, 3 + 2 * i, window[i]);
    order.push_back(3 + 2 * i);
  }
  order.insert(order.end(), {2, 1});
  for (int i = 0; i < rank; ++i) order.push_back(4 + 2 * i);
  w = merge_axes(permute(w, order), 0, 2 + rank);

  Convolution parameters;
  Shape phases = {groups}, starts;
  for (int i = 0; i < rank; ++i) {
    const WindowAxis& axis = window[i];
    const Dim skipped = smaller(axis.before / axis.stride, axis.span() - 1);
    parameters.strides.push_back(1);
    parameters.dilations.push_back(axis.dilation);
    parameters.pad_before.push_back(axis.span() - 1 - skipped);
    parameters.pad_after.push_back(larger(ceil_div(axis.before + extents[i], axis.stride) - x.dim(2 + i), 0));
    phases.emplace_back(axis.stride);
    starts.push_back(axis.before - skipped * axis.stride);
  }
  phases.push_back(channels / groups);
  Value y = merge_axes(move_axis(split_axis(conv(x, w, parameters), 1, phases), 2 + rank, 2), 1, 2);
  for (int i = 0; i < rank; ++i) {
    // The next phase axis is always axis 2, and its spatial axis is always `rank` axes later.
    y = slice(merge_axes(move_axis(y, 2, 2 + rank), 1 + rank, 2), 1 + rank, starts[i], extents[i]);
  }
  return with_bias(n, 2, y);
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
  const Value updates = reshape(columns, joined({planes, block, counts}));
  const std::vector<Value> at = all_positions(n.graph(), updates.shape());
  std::vector<Value> where = {at[0], at[1]};
  for (int i = 0; i < rank; ++i) {
    const WindowAxis& axis = window[i];
    where.push_back(at[2 + rank + i] * axis.stride + at[2 + i] * axis.dilation - as_index(n.graph(), axis.before));
  }
  return scatter(zeros(n.graph(), columns.dtype(), joined({planes, image})), where, updates, Reduction::sum);
}

constexpr Operator kOperators[] = {
    {"Col2Im", 18, col2im},
    {"Conv", 1, conv_op},
    {"ConvInteger", 10, conv_integer},
    {"ConvTranspose", 1, conv_transpose},
    {"FusedConv", 1, fused_conv, kMicrosoft},
    {"NhwcConv", 1, nhwc_conv, kMicrosoft},
    {"QLinearConv", 10, qlinear_conv},
};

}  // namespace

Family convolutions_operators() { return kOperators; }

}  // namespace weft::ops
