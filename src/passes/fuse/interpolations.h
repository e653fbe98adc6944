#pragma once

#include "ir/target.h"
#include "passes/graph_tools.h"

// An interpolation is a weighted sum of gathers, as in resizing, warping and deformable convolution. Its many small
// steps would each look worth storing, or take a binding, where the whole reads only the image and a tensor of
// positions. So the fuser treats an interpolation as one node.
namespace weft::passes {

struct Interpolations {
  // The gathers and terms of an interpolation, and the arithmetic behind their coordinates and weights.
  NodeSet inner;
  // What is computed from an interpolation with many more elements than its image, which had best not be stored.
  NodeSet enlarged;
};

Interpolations find_interpolations(const Uses& uses, const std::vector<bool>& claimed, const Limits& limits);

}  // namespace weft::passes
