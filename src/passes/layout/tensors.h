#pragma once

#include "passes/layout/segments.h"

namespace weft::passes {

using TensorId = uint32_t;

// A tensor in GPU memory: dense, with its axes in some order, and cut into segments if one binding cannot hold it.
struct Storage {
  const Node* node = nullptr;  // Null for a kernel's scratch space.
  DType dtype = DType::f32;
  Shape shape;
  Axes order;  // Outermost first.
  uint32_t segments = 1;
  bool is_cache = false;  // Then the shape includes its room to grow, and its buffer is the caller's.
  // A chunk or a span has no memory of its own, and binds `segments` of another's.
  struct Within {
    TensorId tensor;
    uint32_t first_segment;
    Shape shape;
    Index start;
  };
  std::optional<Within> within{};

  Dim size() const { return product(shape); }
  Expr address(const Index& index) const;
  // The element at a place in the order of the tensor's own elements.
  Index index_at(const Expr& address) const;
};

// Which nodes are in memory, and how.
struct Tensors {
  Limits limits;
  std::vector<Storage> tensors{};
  std::unordered_map<const Node*, TensorId> stored{};

  // Whether kernels read the node from memory, once its own has run.
  bool is_in_memory(const Node* node) const { return stored.contains(node) || is_stored_leaf(*node); }
  const Storage& storage_of(const Node* node) const { return tensors[stored.at(node)]; }
  TensorId add_tensor(const Node* node, DType dtype, Shape shape, Axes order = {});
  // Makes storage for a leaf when it is first read.
  TensorId tensor_of(const Node* node);
  // The span's tensor, with only the segments that hold the span.
  TensorId tensor_of(const Span& span);
};

// Gives storage to what each group writes, in the groups' order. The `outputs` are stored row-major.
class RootLayouts {
 public:
  RootLayouts(const Groups& groups, const Nodes& outputs);
  // Returns the root's tensor.
  TensorId add(const Group& group, Tensors& tensors) const;

 private:
  TensorId add_chunk(const Node* node, const ChunkPlaces::Place& place, Tensors& tensors) const;

  NodeSet outputs_;
  ChunkPlaces chunks_;
};

Tensors lay_out_roots(const Groups& groups, const Nodes& outputs, const Limits& limits);

}  // namespace weft::passes
