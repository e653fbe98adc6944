#pragma once

#include "ir/index.h"
#include "ir/target.h"
#include "passes/group.h"

// Tensors larger than a binding, and those that lie in another's memory: chunks that kernels write side by side, and
// spans that they read.

namespace weft::passes {

Value chunk(Value x);
Value assemble(const std::vector<Value>& chunks, int axis);

// Where a chunk starts, as a number that shaders read from a uniform, so that chunks share their pipelines. It still
// shows the alignment that it has in common with the chunk's length.
Dim uniform_start(int64_t start, int64_t length);
// Whether the size is the same in every call.
bool is_settled(const Dim& size);

// Whether the tensor is stored row-major, whatever it is computed from.
bool is_row_major(const Node& node);
int64_t elements_per_segment(DType type, const Limits& limits);

// How many bindings it takes to store the node.
uint32_t segment_count(DType type, const Dim& elements, const Limits& limits);
// Whether the node is a leaf that kernels read from memory, unlike a literal or a size.
bool is_stored_leaf(const Node& node);
// Whether the node is a constant so small that it can share a binding with a kernel's others.
bool can_be_pooled(const Node& node, const Limits& limits);

// A run of elements in a row-major tensor.
struct Span {
  const Node* tensor;
  int64_t first, last;

  uint32_t first_segment(const Limits& limits) const;
  uint32_t segments(const Limits& limits) const;
};

// What a view can reach of a row-major tensor, if that is known.
std::optional<Span> span_of_view(const Node& view);
// Likewise, for a view that needs only some of the tensor's segments. Kernels bind no others for it.
std::optional<Span> partial_span(const Node& view, const Limits& limits);

// Where a graph's chunks lie.
class ChunkPlaces {
 public:
  struct Place {
    const Node* whole;  // The outermost assembly.
    Index start;
  };

  explicit ChunkPlaces(const Nodes& inputs_first);
  const Place* find(const Node* node) const;
  Span span(const Node* chunk) const;
  // The bindings that a kernel needs for a stored tensor, a chunk or a partial span.
  uint32_t bindings(const Node* node, const Limits& limits) const;
  // The fewest that a kernel needs.
  uint32_t bindings(const Node* root, const Nodes& operands, const Limits& limits) const;

 private:
  std::unordered_map<const Node*, Place> places_;
};

// What each group binds besides its root: its dense outputs, the results of others, leaves, and partial spans.
std::vector<Nodes> operands_of(const Groups& groups, const Limits& limits);

}  // namespace weft::passes
