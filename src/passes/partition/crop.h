#pragma once

#include <map>

#include "passes/copy.h"
#include "passes/partition/cuts.h"

namespace weft::passes {

// One chunk of a tensor, and the chunks of the nodes behind it that it takes to compute just that.
class Crop {
 public:
  struct Need {
    const Node* node;
    Cut cut;                            // Covers what all of its users need.
    bool is_crossed = false;            // Whether they cut it in different ways.
    size_t users = 0;                   // Those that need only a chunk, and are computed for nothing but such chunks.
    bool is_private = false;            // Set by `Enters`, for `users` to count.
    std::optional<InputCuts> inputs{};  // Unless the chunk is taken from the whole node.
  };
  // Decides whether a node is computed in chunks. It is asked about users before their inputs.
  using Enters = std::function<bool(Need&)>;

  Crop(const Node* end, const Cut& cut, const Enters& enters);

  // Null unless the node is computed in chunks.
  const Need* find(const Node* node) const;
  Value build(const CopyOf& copy_of) const;

 private:
  void visit_inputs(const Need& need);

  std::map<uint32_t, Need> needs_;
};

// How to compute a tensor in chunks.
struct Chunking {
  const Node* end;
  int axis;
  int64_t length;  // Of each chunk but the last.
  Axes order;      // In which the result's axes are stored.
};

// The assembled chunks. Nodes that `is_kept` are computed once and whole.
Value compute_in_chunks(const Chunking& chunking, const std::function<bool(const Node*)>& is_kept,
                        const CopyOf& copy_of);

}  // namespace weft::passes
