#pragma once

#include "kernels/program.h"

namespace weft::kernels {

// How far apart in memory a step along each axis of `node` takes its main source: the group's matmul, or else the
// largest stored tensor that it reads. 0 where a step goes nowhere.
std::vector<int64_t> source_strides(const Node* node, const passes::Group& group, const Program& program);

// The order of axes that lets a group write its root in the order that it reads or produces it. So a convolution's
// result has its channels last, whatever follows keeps them so, and no transpose is ever run for the layout's sake.
Axes natural_order(const passes::Group& group, const Program& program);

}  // namespace weft::kernels
