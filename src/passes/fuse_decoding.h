#pragma once

#include "passes/fuse.h"

// A step of a decoder has so little work in each kernel that the number of dispatches decides its time. Repeating some
// work in every workgroup is then cheaper than a kernel that does it once.
namespace weft::passes {

// The depth that matmul_dots takes at a time: four words of 4-bit weights.
constexpr int64_t kDotRun = 32;

// Whether a matmul has the shape for matmul_dots.
bool has_few_rows(const Node& matmul, const Dim& rows);
// Whether a group is attention that is better shared out by keys than by queries.
bool has_lone_query(const Group& group);

// Marks the groups that store `caches`, and joins
// - two products of few rows with packed weights, if they end in one epilogue, as gate and up do;
// - such a product with the norm before it;
// - attention for a lone query with the work on that query, and with the extension of its caches.
std::vector<Group> fuse_decoding(std::vector<Group> groups, const Nodes& roots, const Nodes& caches,
                                 const Limits& limits, bool enabled = true);

}  // namespace weft::passes
