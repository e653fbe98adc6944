#pragma once

#include "ops/node.h"

// The steps that the convolutions share.
namespace weft::ops {

// One number, or one for each of the `count` positions of `axis`.
Value per_channel(std::string_view what, Value values, const Dim& count, int axis, int rank);
// Adds the node's input `index` to the channels, if it has one.
Value with_bias(Node& n, size_t index, Value y);
// `channels` is how many the weights expect of x.
void check_groups(Value x, Value w, const Dim& channels, int64_t groups);
// With the node's groups and window. x is [N, C, spatial...] and w is [M, C / groups, kernel...].
Value convolve(Node& n, Value x, Value w);

}  // namespace weft::ops
