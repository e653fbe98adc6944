#pragma once

#include "ir/target.h"
#include "passes/rewrite.h"

namespace weft::passes {

// The nodes of one kernel. It stores `root`, and computes every node on the way there that no other group stores.
struct Group {
  enum class Kind : uint8_t {
    map,        // Each element is computed on its own.
    rows,       // Invocations share the `reductions`, which all reduce the same rows.
    matmul,     // The root is the epilogue of `anchor`.
    attention,  // Likewise, and the anchor's left operand is a softmax that is never stored.
    primitive,  // The root is an op with a kernel of its own.
  };

  Kind kind = Kind::map;
  const Node* root = nullptr;
  const Node* anchor = nullptr;  // Of rows: the first reduction.
  // The rearrangements that take an element of the anchor to its place in the root.
  Nodes path;
  bool stages_left = false;  // Whether the matmul computes its left operand once in each workgroup.

  Nodes reductions;          // Inputs first.
  bool root_is_row = false;  // Whether the root has one element for each row, not a row's worth.

  // softmax(scores) is the anchor's left operand, and the scores are an elementwise function of query_key.
  const Node* query_key = nullptr;
  const Node* scores = nullptr;
  bool masked_rows_are_zero = false;  // Else NaN, as 0 / 0.

  // Set by fuse_decoding.h.
  bool stores_cache = false;
  const Node* norm = nullptr;  // Behind a matmul's left operand. The `reductions` are then this node's.
  const Node* twin = nullptr;  // A second product of the anchor's left operand.
  Nodes extended_caches;       // Keys and values that attention appends to before it reads them.
};

// Cuts the graph into kernels, in an order in which they can run. Roots that are leaves need none.
std::vector<Group> fuse(const Nodes& roots, const Target& target, bool enabled = true);

}  // namespace weft::passes
