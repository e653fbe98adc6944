#pragma once

#include "passes/layout/tensors.h"

namespace weft::passes {

// How far apart in memory a step along each axis of `node` takes its main source: the group's product, or else the
// largest stored tensor that it reads. 0 where a step goes nowhere.
std::vector<int64_t> source_strides(const Node* node, const Group& group, const Tensors& tensors);

// The order of axes that lets a group write its root in the order that it reads or produces it. So a convolution's
// result has its channels last, whatever follows keeps them so, and no transpose is ever run for the layout's sake.
Axes natural_order(const Group& group, const Tensors& tensors);

}  // namespace weft::passes
