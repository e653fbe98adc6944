#pragma once

#include <algorithm>

#include "passes/graph_tools.h"

namespace weft::passes {

// The nodes of one kernel. It stores `root` and any `outputs`, and computes every node on the way there that no other
// group stores.
struct Group {
  enum class Kind : uint8_t {
    map,        // Each element is computed on its own.
    rows,       // Softmax and norms: the root follows from the prologue's reductions, on the same rows.
    product,    // The root is the epilogue of `anchor`, a matmul or a convolution.
    attention,  // Likewise, and the anchor's left operand is a softmax that is never stored.
    primitive,  // The root is an op with a kernel of its own.
    sequence,   // One workgroup computes the `parts` in turn, and keeps their roots in its own memory.
  };
  // What each workgroup computes together, before the rest of its work.
  struct Prologue {
    Nodes reductions;               // Of its rows, inputs first.
    const Node* operand = nullptr;  // What a product's left operand shows: a norm's result, or values to quantise.
  };
  // What the kernel writes besides a dense root.
  struct Output {
    enum class Kind : uint8_t {
      cache,     // The new entries of a growing state, which may be the root.
      dense,     // The final state of the root's linear recurrence, a map beside the root's, or a part's root.
      extremes,  // Each workgroup's least and greatest element of the root.
    };
    Kind kind;
    const Node* node;
    bool operator==(const Output&) const = default;
  };
  // The anchor's left operand is softmax(scores), and the scores are an elementwise function of query_key.
  struct Attention {
    const Node *query_key = nullptr, *scores = nullptr;
    bool masked_rows_are_zero = false;  // Else NaN, as 0 / 0.
    const Node* sink = nullptr;         // One more score in each row, whose weight goes to no value.
  };

  Kind kind = Kind::map;
  const Node* root = nullptr;
  const Node* anchor = nullptr;         // Of rows: the first reduction.
  const Node* second_anchor = nullptr;  // Another product of the same left operand, as gate and up are.
  Nodes path;                           // The rearrangements that take an element of the anchor to the root.
  bool root_is_row = false;             // Whether the root has one element for each row, not a row's worth.
  Prologue prologue;
  std::vector<Output> outputs;
  Attention attention;
  // Of a sequence, its steps, the last of which has the root. Of a product, others with the same prologue and left
  // operand, each with workgroups of its own.
  std::vector<Group> parts;

  bool has_output(Output::Kind wanted, const Node* node) const {
    return std::ranges::count(outputs, Output{wanted, node}) != 0;
  }
  bool root_is_cache() const { return has_output(Output::Kind::cache, root); }
  // The root and the dense outputs.
  Nodes results() const {
    Nodes found = {root};
    for (const Output& output : outputs) {
      if (output.kind == Output::Kind::dense) found.push_back(output.node);
    }
    return found;
  }
};

using Groups = std::vector<Group>;

}  // namespace weft::passes
