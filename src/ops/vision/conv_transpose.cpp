// ConvTranspose. Nothing here multiplies by a tap that the kernel lacks, since zero times NaN would spread it.
#include <algorithm>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/vision/convolving.h"
#include "ops/vision/window.h"

namespace weft::ops {
namespace {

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

// One convolution of stride 1 computes each phase of the stride as a channel of its own: output q * stride + phase
// takes its taps from the inputs up to q. Unlike spreading the input out with zeros, this wastes no multiplications.
class Phases {
 public:
  Phases(Value x, const Window& window, const Shape& extents) : x_(x), window_(window), extents_(extents) {
    for (const WindowAxis& axis : window) {
      const Dim fewest_taps = larger(axis.size / axis.stride, 1);
      skipped_.push_back(smaller(axis.before / axis.stride, (fewest_taps - 1) * axis.dilation));
    }
  }

  // The weights are [group, in, out, kernel...].
  Value convolve(Value w) const {
    Value y = merge_axes(move_axis(by_phase(w, 0), 2 + rank(), 2), 1, 2);
    for (int i = 0; i < rank(); ++i) {
      // The next phase axis is always axis 2, and its spatial axis is always `rank` axes later.
      const Value interleaved = merge_axes(move_axis(y, 2, 2 + rank()), 1 + rank(), 2);
      y = slice(interleaved, 1 + rank(), window_[i].before - skipped_[i] * window_[i].stride, extents_[i]);
    }
    return y;
  }

 private:
  int rank() const { return x_.rank() - 2; }
  Dim pad_after(int i) const {
    return larger(ceil_div(window_[i].before + extents_[i], window_[i].stride) - x_.dim(2 + i), 0);
  }

  // Splits kernel axis i and the later ones into [phase, tap], and gives [N, group, phase..., out, position...]. If the
  // stride does not divide the kernel, the first phases have one more tap, and so a convolution of their own.
  Value by_phase(Value w, int i) const {
    if (i == rank()) return convolve_phases(w);
    const int axis = 3 + 2 * i;
    const int64_t stride = window_[i].stride, taps = fixed(w.dim(axis)) / stride, rest = fixed(w.dim(axis)) % stride;
    const Value whole = pad_axis(w, axis, 0, rest > 0 ? stride - rest : 0, 0);
    const Value table = split_axis(whole, axis, {whole.dim(axis) / stride, stride});
    const auto part = [&](int64_t first_phase, int64_t phases, int64_t count) {
      const Value used = slice(slice(table, axis + 1, first_phase, phases), axis, 0, count);
      return by_phase(move_axis(reversed(used, axis), axis, axis + 1), i + 1);
    };
    if (rest == 0) return part(0, stride, taps);
    const Value longer = part(0, rest, taps + 1);
    if (taps == 0) return pad_axis(longer, 2 + i, 0, stride - rest, 0);
    return concat({longer, part(rest, stride - rest, taps)}, 2 + i);
  }

  // [group, in, out, (phase, tap)...] becomes [(group, phase..., out), in, tap...], which leaves channels innermost.
  Value convolve_phases(Value w) const {
    Axes order = {0};
    Shape channels = {w.dim(0)};
    Convolution parameters;
    for (int i = 0; i < rank(); ++i) {
      order.push_back(3 + 2 * i);
      channels.push_back(w.dim(3 + 2 * i));
      parameters.strides.push_back(1);
      parameters.dilations.push_back(window_[i].dilation);
      parameters.pad_before.push_back((w.dim(4 + 2 * i) - 1) * window_[i].dilation - skipped_[i]);
      parameters.pad_after.push_back(pad_after(i));
    }
    order.insert(order.end(), {2, 1});
    channels.push_back(w.dim(2));
    for (int i = 0; i < rank(); ++i) order.push_back(4 + 2 * i);
    return split_axis(conv(x_, merge_axes(permute(w, order), 0, 2 + rank()), parameters), 1, channels);
  }

  Value x_;
  Window window_;
  Shape extents_;
  Shape skipped_;  // Leading positions that the padding crops whole.
};

// Adds each product of an input and a tap to its place. The weights are [group, in, out, kernel...].
Value scatter_products(Value x, Value w, const Window& window, const Shape& extents) {
  const int rank = x.rank() - 2;
  const Value columns = split_axis(merge_axes(widened(x), 2, rank), 1, {w.dim(0), w.dim(1)});
  const Value products = matmul(transpose(merge_axes(widened(w), 2, 1 + rank)), columns);
  const Shape planes = {x.dim(0), w.dim(0) * w.dim(2)};
  const Value patches = reshape(products, joined({planes, sub_shape(w.shape(), 3, w.rank()), spatial_shape(x)}));
  return cast(add_patches(patches, window, extents), x.dtype());
}

Value conv_transpose(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3), w = input_of_rank(n, 1, x.rank());
  const int64_t groups = positive_attr(n, "group", 1);
  check_groups(x, w, w.dim(0), groups);
  Window window = read_window(n, kernel_of(n, w));
  const Shape extents = transposed_extents(n, window, spatial_shape(x));
  const Value grouped = split_axis(w, 0, {groups, w.dim(0) / groups});
  // Each axis whose phases differ in length doubles the convolutions, and with dilation every phase differs.
  constexpr int kMaxUnevenAxes = 3;
  const auto is_uneven = [](const WindowAxis& axis) { return !is_equal(axis.size % axis.stride, 0); };
  const auto has_gaps = [](const WindowAxis& axis) { return axis.stride > 1 && axis.dilation > 1; };
  const bool is_irregular =
      std::ranges::any_of(window, has_gaps) || std::ranges::count_if(window, is_uneven) > kMaxUnevenAxes;
  return with_bias(
      n, 2,
      is_irregular ? scatter_products(x, grouped, window, extents) : Phases(x, window, extents).convolve(grouped));
}

constexpr Operator kOperators[] = {{"ConvTranspose", 1, conv_transpose}};

}  // namespace

Family conv_transpose_operators() { return kOperators; }

}  // namespace weft::ops
