#pragma once

#include "ir/target.h"
#include "passes/rewrite.h"

// A blend is a weighted sum of gathers, as in resizing, warping and deformable convolution. Its many small steps would
// each look worth storing, or take a binding, where the whole reads only the image and a tensor of positions. So the
// fuser treats a blend as one node.
namespace weft::passes {

struct Blends {
  // The gathers and terms of a blend, and the arithmetic behind their coordinates and weights.
  NodeSet inner;
  // What is computed from a blend with many more elements than its image, which had best not be stored.
  NodeSet enlarged;
};

Blends find_blends(const Uses& uses, const std::vector<bool>& claimed, const Limits& limits);

}  // namespace weft::passes
