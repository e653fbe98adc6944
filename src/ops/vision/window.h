#pragma once

#include "ops/node.h"

// The sliding window that convolutions and pools share.
namespace weft::ops {

struct WindowAxis {
  Dim size;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before, after;  // Padding.

  // From the first element of a window to its last.
  Dim span() const { return (size - 1) * dilation + 1; }
  // How many windows fit. With `round_up` the last may overhang the padding, unless it would start there.
  Dim count(const Dim& extent, bool round_up = false) const;
  // How far a window can move within the axis and its padding.
  Dim room(const Dim& extent) const { return extent + before + after - span(); }
};

using Window = std::vector<WindowAxis>;

// Reads strides, dilations and pads.
Window read_window(Node& n, const Shape& kernel);
// Also applies auto_pad, for an input whose spatial sizes are `extents`.
Window read_window(Node& n, const Shape& kernel, const Shape& extents);
// The kernel_shape of a pool.
Shape read_kernel_shape(Node& n, size_t spatial_rank);
// The spatial sizes of a convolution's weights, which kernel_shape may repeat.
Shape kernel_of(Node& n, Value weights);
std::string read_auto_pad(Node& n);
// Divides `total` padding between the ends. The odd element goes after the data if `upper`.
void share_padding(WindowAxis& axis, const Dim& total, bool upper);

// Sums [N, C, kernel..., windows...] into the images of `extents` that the windows lie on.
Value add_patches(Value patches, const Window& window, const Shape& extents);

// The sizes after the batch and the channels.
Shape spatial_shape(Value x);

}  // namespace weft::ops
