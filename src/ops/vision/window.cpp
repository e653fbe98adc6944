#include "ops/vision/window.h"

#include "ops/arguments.h"
#include "ops/arrange.h"

namespace weft::ops {
namespace {

// A list of `count` numbers no less than `least`, which is also their default.
std::vector<int64_t> bounded_attr(Node& n, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = n.ints_attr(name);
  if (values.empty()) values.assign(count, least);
  check_count(name, values.size(), count);
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) invalid("{} holds {}; use 32-bit numbers from {} up", name, value, least);
  }
  return values;
}

}  // namespace

Dim WindowAxis::count(const Dim& extent, bool round_up) const {
  Dim result = round_up ? ceil_div(smaller(room(extent) + stride, extent + before), stride) : room(extent) / stride + 1;
  if (is_less(result, 0)) {
    invalid("a window of {} does not fit an axis of {} with its padding; use a larger input", span().hint(),
            extent.hint());
  }
  return result;
}

Window read_window(Node& n, const Shape& kernel) {
  const size_t rank = kernel.size();
  const std::vector<int64_t> strides = bounded_attr(n, "strides", rank, 1);
  const std::vector<int64_t> dilations = bounded_attr(n, "dilations", rank, 1);
  const std::vector<int64_t> pads = bounded_attr(n, "pads", 2 * rank, 0);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    if (is_less(kernel[i], 1)) invalid("the kernel is empty; each of its sizes must be positive");
    window.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

Window read_window(Node& n, const Shape& kernel, const Shape& extents) {
  Window window = read_window(n, kernel);
  const std::string auto_pad = read_auto_pad(n);
  if (auto_pad == "NOTSET") return window;
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    Dim total;
    if (auto_pad != "VALID" && axis.size != 1) {
      total = larger((ceil_div(extents[i], axis.stride) - 1) * axis.stride + axis.span() - extents[i], 0);
    }
    share_padding(axis, total, auto_pad == "SAME_UPPER");
  }
  return window;
}

Shape read_kernel_shape(Node& n, size_t spatial_rank) {
  if (!n.has_attr("kernel_shape")) malformed("the attribute kernel_shape is missing");
  const std::vector<int64_t> kernel = bounded_attr(n, "kernel_shape", spatial_rank, 1);
  return {kernel.begin(), kernel.end()};
}

Shape kernel_of(Node& n, Value weights) {
  Shape kernel = spatial_shape(weights);
  if (!n.ints_attr("kernel_shape").empty()) {
    check_shape("the weight", weights, joined({sub_shape(weights.shape(), 0, 2), read_kernel_shape(n, kernel.size())}));
  }
  return kernel;
}

std::string read_auto_pad(Node& n) {
  if (n.string_attr("auto_pad", "").empty()) return "NOTSET";
  return choice_attr(n, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void share_padding(WindowAxis& axis, const Dim& total, bool upper) {
  axis.before = upper ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

Value add_patches(Value patches, const Window& window, const Shape& extents) {
  Graph& graph = patches.graph();
  const std::vector<Value> at = all_positions(graph, patches.shape());
  std::vector<Value> where = {at[0], at[1]};
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    where.push_back(at[2 + window.size() + i] * axis.stride + at[2 + i] * axis.dilation - as_index(graph, axis.before));
  }
  const Value empty = zeros(graph, patches.dtype(), joined({sub_shape(patches.shape(), 0, 2), extents}));
  return scatter(empty, where, patches, Reduction::sum);
}

Shape spatial_shape(Value x) { return sub_shape(x.shape(), 2, x.rank()); }

}  // namespace weft::ops
