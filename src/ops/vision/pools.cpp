#include <cmath>

#include "onnx/channel_blocks.h"
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/quantization/quantized.h"
#include "ops/vision/window.h"

namespace weft::ops {
namespace {

// The windows of a pooling node over its first input, or over a rearrangement of it.
class Pool {
 public:
  explicit Pool(Node& n) : Pool(n, input_of_rank_at_least(n, 0, 3)) {}
  Pool(Node& n, Value x)
      : input_(x), window_(read_window(n, read_kernel_shape(n, input_.rank() - 2), spatial_shape(input_))) {
    const bool ceil_mode = n.flag_attr("ceil_mode");
    counts_overhang_ = !ceil_mode && n.opset() < 19;
    for (size_t i = 0; i < window_.size(); ++i) {
      // ORT rounds towards zero, so an input that is a little smaller than a window still gets one. Models rely on it.
      rounds_up_.push_back(ceil_mode || is_less(window_[i].room(input_.dim(2 + i)), 0));
      counts_.push_back(window_[i].count(input_.dim(2 + i), rounds_up_[i]));
    }
  }

  // [N, C, spatial...] becomes [N, C, windows..., elements of a window...].
  Value unfold(Value x, double fill) const {
    Shape before(2), after(2);
    for (size_t i = 0; i < window_.size(); ++i) {
      before.push_back(window_[i].before);
      after.push_back(window_[i].after + (rounds_up_[i] ? window_[i].stride - 1 : 0));
    }
    x = pad(x, before, after, fill);
    for (size_t i = 0; i < window_.size(); ++i) {
      x = windows(x, 2 + i, counts_[i], window_[i].stride, window_[i].size, window_[i].dilation);
    }
    return x;
  }

  Value fold(Value unfolded, Reduction how) const {
    const Value totals = reduce(unfolded, axis_range(input_.rank(), unfolded.rank()), how);
    return reshape(totals, sub_shape(totals.shape(), 0, input_.rank()));
  }

  // How many elements of each window lie in the input, or in the input and its padding.
  Value coverage(bool with_padding) const {
    Graph& graph = input_.graph();
    Value total = as_index(graph, 1);
    for (int i = 0; i < std::ssize(window_); ++i) {
      const WindowAxis& axis = window_[i];
      const Value size = as_index(graph, axis.size);
      if (with_padding ? !rounds_up_[i] || counts_overhang_ : !rounds_up_[i] && axis.before == 0 && axis.after == 0) {
        total = total * size;
        continue;
      }
      const Value start = positions(graph, counts_[i], 2 + i, input_.rank()) * axis.stride;
      const auto elements_below = [&](const Dim& bound) {
        return clamp((as_index(graph, bound + axis.dilation - 1) - start) / axis.dilation, 0, size);
      };
      const Dim end = axis.before + input_.dim(2 + i);
      total =
          total * (with_padding ? elements_below(end + axis.after) : elements_below(end) - elements_below(axis.before));
    }
    return total;
  }

 private:
  Value input_;
  Window window_;
  std::vector<bool> rounds_up_;
  Shape counts_;
  bool counts_overhang_;  // Whether what lies beyond the padding counts as padding, as in ORT's older pools.
};

double lowest_value(DType type) {
  if (is_float(type)) return -INFINITY;
  return is_signed(type) ? -std::ldexp(1, bit_width(type) - 1) : 0;
}

// Turns an offset into `shape` into one whose spatial axes are in column-major order.
Value column_major(Value offset, const Shape& shape) {
  const std::vector<Value> at = unravel(offset, shape);
  Value result = at[0] * as_index(offset.graph(), shape[1]) + at[1];
  for (size_t axis = shape.size(); axis-- > 2;) result = result * as_index(offset.graph(), shape[axis]) + at[axis];
  return result;
}

Results max_pool(Node& n) {
  const Pool pool(n);
  const Value x = n.input(0), elements = pool.unfold(x, lowest_value(x.dtype()));
  const Value largest = pool.fold(elements, Reduction::max);
  const bool by_columns = n.flag_attr("storage_order");
  if (!n.wants_output(1)) return {largest};
  Value is_largest = equal(elements, placed(largest, 0, elements.rank()));
  if (is_float(x.dtype())) is_largest = is_largest | is_nan(elements);
  const Value offsets = pool.unfold(reshape(iota(n.graph(), x.size()), x.shape()), INT32_MAX);
  const Value first = pool.fold(select(is_largest, offsets, INT32_MAX), Reduction::min);
  return {largest, cast(by_columns ? column_major(first, x.shape()) : first, DType::i64)};
}

Value nhwc_max_pool(Node& n) {
  const Value x = move_axis(input_of_rank_at_least(n, 0, 3), -1, 1);
  const Pool pool(n, x);
  return move_axis(pool.fold(pool.unfold(x, lowest_value(x.dtype())), Reduction::max), 1, -1);
}

Value averages(Node& n, Value x) {
  const Pool pool(n, x);
  const Value sums = pool.fold(pool.unfold(as_float(x), 0), Reduction::sum);
  return cast(sums / cast(max(pool.coverage(n.flag_attr("count_include_pad")), 1), sums.dtype()), x.dtype());
}

Value average_pool(Node& n) { return averages(n, input_of_rank_at_least(n, 0, 3)); }

Value qlinear_average_pool(Node& n) {
  const int rank = input_of_rank_at_least(n, 0, 3).rank(), channels = n.flag_attr("channels_last") ? rank - 1 : 1;
  return quantized_output(n, 3, move_axis(averages(n, move_axis(real_input(n, 0), channels, 1)), 1, channels));
}

// The p-norm of input 0, given a function that sums over the pooled elements.
template <class Sum>
Value lp_norm(Node& n, Sum sum) {
  const double p = n.opset() < 2 ? n.float_attr("p", 2) : static_cast<double>(n.int_attr("p", 2));
  if (!(p > 0)) malformed("p is {}; it must be positive", p);
  const Value x = as_float(n.input(0));
  return cast(p == 2 ? sqrt(sum(x * x)) : pow(sum(pow(abs(x), p)), 1 / p), n.input(0).dtype());
}

Value lp_pool(Node& n) {
  const Pool pool(n);
  return lp_norm(n, [&](Value x) { return pool.fold(pool.unfold(x, 0), Reduction::sum); });
}

Axes spatial_axes(Node& n) { return axis_range(2, input_of_rank_at_least(n, 0, 2).rank()); }

Value global_average_pool(Node& n) { return reduce_mean(n.input(0), spatial_axes(n)); }

Value global_max_pool(Node& n) { return reduce_max(n.input(0), spatial_axes(n)); }

Value global_lp_pool(Node& n) {
  return lp_norm(n, [&](Value x) { return reduce_sum(x, spatial_axes(n)); });
}

Value max_unpool(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 3);
  check_shape("the indices", n.input(1), x.shape());
  Shape shape = sub_shape(x.shape(), 0, 2);
  for (const WindowAxis& axis : read_window(n, read_kernel_shape(n, x.rank() - 2))) {
    shape.push_back((x.dim(shape.size()) - 1) * axis.stride + axis.span() - axis.before - axis.after);
    if (is_less(shape.back(), 0)) invalid("the output would have size {}; use smaller pads", shape.back().hint());
  }
  if (n.has_input(2)) shape = shape_input(n, 2);
  check_count("output_shape", shape.size(), x.rank());
  n.check_range(n.input(1), 0, product(shape) - 1);
  const Value empty = zeros(n.graph(), x.dtype(), {product(shape)});
  return reshape(scatter(empty, {cast(n.input(1), DType::i32)}, x, Reduction::replace), shape);
}

Value lrn(Node& n) {
  const Value x = as_float(input_of_rank_at_least(n, 0, 2));
  const int64_t size = positive_attr(n, "size");
  const Value neighbours = windows(pad_axis(x, 1, (size - 1) / 2, size / 2, 0), 1, x.dim(1), 1, size);
  const Value energy = squeeze(reduce_sum(neighbours * neighbours, {x.rank()}), -1);
  const Value base = energy * (n.float_attr("alpha", 1e-4F) / static_cast<double>(size)) + n.float_attr("bias", 1);
  return cast(x * pow(base, -n.float_attr("beta", 0.75F)), n.input(0).dtype());
}

constexpr Operator kOperators[] = {
    {"AveragePool", 1, average_pool},
    {"GlobalAveragePool", 1, global_average_pool},
    {"GlobalLpPool", 1, global_lp_pool},
    {"GlobalMaxPool", 1, global_max_pool},
    {"LRN", 1, lrn},
    {"LpPool", 1, lp_pool},
    {"MaxPool", 1, max_pool},
    {"MaxUnpool", 9, max_unpool},
    {"NhwcMaxPool", 1, nhwc_max_pool, kMicrosoft},
    {"QLinearAveragePool", 1, qlinear_average_pool, kMicrosoft},
    {"AveragePool", 1, average_pool, onnx::kBlockedDomain},
    {"GlobalAveragePool", 1, global_average_pool, onnx::kBlockedDomain},
    {"GlobalMaxPool", 1, global_max_pool, onnx::kBlockedDomain},
    {"MaxPool", 1, max_pool, onnx::kBlockedDomain},
};

}  // namespace

Family pools_operators() { return kOperators; }

}  // namespace weft::ops
