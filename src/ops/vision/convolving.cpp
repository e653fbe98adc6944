#include "ops/vision/convolving.h"

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/vision/window.h"

namespace weft::ops {

Value per_channel(std::string_view what, Value values, const Dim& count, int axis, int rank) {
  if (values.size() == 1) return reshape(values, {});
  check_shape(what, values, {count});
  return placed(values, axis, rank);
}

Value with_bias(Node& n, size_t index, Value y) {
  return n.has_input(index) ? y + per_channel("the bias", n.input(index), y.dim(1), 1, y.rank()) : y;
}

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

}  // namespace weft::ops
