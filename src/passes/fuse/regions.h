#pragma once

#include <unordered_set>

#include "passes/group.h"

// The first half of fusion: heavy nodes claim the nodes around them.
namespace weft::passes {

// A group, with the nodes that only it may compute. No node outside reads any of them but the root.
struct Region {
  Group group;
  Nodes members;
};

// Says whether a kernel with these members would have bindings enough.
using Fits = std::function<bool(const Nodes& members, const Node* root)>;

struct RegionContext {
  const Uses& uses;
  const std::vector<bool>& claimed;  // By node id.
  Fits fits;
};

// The pattern matmul, elementwise, softmax, matmul that ends in `product`, however it was spelled.
std::optional<Region> match_attention(const Node* product, const RegionContext& context);
// Extends a matmul or attention region with the elementwise work and the rearrangements that follow its anchor.
Region with_epilogue(Region region, const RegionContext& context);
// A reduction with the work that follows it on the same rows, further reductions included.
Region grow_rows(const Node* reduction, const RegionContext& context);

}  // namespace weft::passes
