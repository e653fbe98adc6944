#pragma once

#include "passes/fuse/fuse.h"

namespace weft::passes {

// A step of a decoder has so little work in each kernel that the number of dispatches decides its time. Repeating some
// work in every workgroup is then cheaper than a kernel that does it once. So a group absorbs
// - another product of few rows with packed weights, if both end in one epilogue, as gate and up do;
// - the norm before such a product, as its prologue, if each of the norm's other readers can do the same;
// - for attention with a lone query, the work on that query, and the new entries of its caches as outputs;
// - for linear attention, the final state as an output;
// - for either with a lone token, the norms of its query and key;
// - the search for its root's extremes, as an output.
// The small groups that are left are joined (join_small_groups.h).
Groups merge_groups(Groups groups, const Nodes& roots, const Target& target, const FuseOptions& options);

// The depth that a product of few rows takes at a time: four words of 4-bit weights.
constexpr int64_t kDotRun = 32;
bool has_few_rows(const Node& matmul, const Dim& rows);

// Whether a group is attention that is better split by keys than by queries.
bool has_lone_query(const Group& group);
// Whether a group is one step of linear attention.
inline bool has_lone_token(const Group& group) {
  return is_linear_recurrence(*group.root) && group.root->inputs[0]->dim(-2) == 1;
}

// The tensor whose extremes a node gives.
const Node* source_of_extremes(const Node* extremes);

}  // namespace weft::passes
