#pragma once

#include "ir/attributes.h"

namespace weft::ir {

class Graph;

// The primitives, with the type of their attributes. The builders in build.h say what each computes.
enum class Op : uint8_t {
  input,        // LeafId
  weight,       // LeafId
  constant,     // Constant
  sizes,        // SizeList
  iota,         // One axis.
  elementwise,  // Fn. The inputs have the node's shape.
  reshape,
  view,       // View
  pad,        // Padding. Input 1 is the scalar fill.
  concat,     // Axis
  gather,     // Inputs: data, then an int32 coordinate for each of its axes, in the node's shape.
  scatter,    // Reduction. Inputs: data, updates, then a coordinate for each axis of data, in the updates' shape.
  reduce,     // Reduce
  scan,       // Reduction. Along the last axis.
  sort,       // SortedRuns. Along the last axis.
  matmul,     // Accuracy. The inputs have equal batch axes.
  conv,       // ConvWindow. A padded image [N, spatial..., C] and a filter [taps..., C / groups, M] give [N, ..., M].
  recurrent,  // Recurrence. See recurrent.h.
  linear_attention,  // DeltaRule. See linear_attention.h.
  linear_state,      // Likewise.
  suppress,          // See suppress.h.
  extremes,          // Two elements, each of which is read only through a view of its own.
  chunk,             // LeafId. Its input, stored in place in the `assemble` that reads it.
  assemble,          // Axis. A concat of chunks, which takes no kernel. It is row-major.
};

// What passes need to know of a primitive.
struct OpTraits {
  // How a kernel can compute it.
  enum class Role : uint8_t {
    leaf,
    view,     // By index arithmetic.
    formula,  // Element by element, inside any kernel.
    reduction,
    product,  // As a stack of matrix products.
    opaque,   // Only by a kernel of its own.
  };
  enum Flag : uint8_t {
    copies = 1U,     // Each element of the result is an element of an input.
    orders = 2U,     // The last bit of an input can change the result by a leap.
    row_major = 4U,  // It is stored so, whatever it is computed from.
    costly = 8U,     // It takes more than a few steps for each element.
  };

  Op op;
  std::string_view name;
  Role role;
  int input_count;  // -1 for any number.
  unsigned flags = 0;
};

const OpTraits& traits(Op op);

struct Node {
  Op op = Op::input;
  DType dtype = DType::f32;
  Shape shape{};
  std::vector<const Node*> inputs{};
  Attributes attributes{};

  // Set by the graph.
  Graph* graph = nullptr;
  uint32_t id = 0;      // Greater than that of every input.
  uint32_t origin = 0;  // The ONNX node that it came from.

  int rank() const { return static_cast<int>(shape.size()); }
  Dim size() const { return product(shape); }
  // A negative axis counts from the end.
  const Dim& dim(int axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  OpTraits::Role role() const { return traits(op).role; }
  bool has(OpTraits::Flag flag) const { return (traits(op).flags & flag) != 0; }

  // Each throws if the node has other attributes.
  uint32_t slot() const { return std::get<LeafId>(attributes).number; }
  const HostTensor& data() const { return std::get<Constant>(attributes).data; }
  const std::vector<Dim>& elements() const { return std::get<SizeList>(attributes).values; }
  Fn fn() const { return std::get<Fn>(attributes); }
  const View& view() const { return std::get<View>(attributes); }
  int axis() const { return std::get<Axis>(attributes).number; }
  const Axes& reduced_axes() const { return std::get<Reduce>(attributes).axes; }
  Reduction reduction() const;
  // A view's offsets, or the padding before each axis. Empty for other nodes.
  std::span<const Dim> offsets() const;
  std::span<Dim> offsets();
};

using Nodes = std::vector<const Node*>;

inline bool is_view(const Node& node) { return node.role() == OpTraits::Role::view; }
inline bool is_product(const Node& node) { return node.role() == OpTraits::Role::product; }
inline bool is_call_of(const Node* node, Fn fn) { return node->op == Op::elementwise && node->fn() == fn; }
inline bool allows_int8(const Node& node) { return node.attributes == Attributes(Accuracy::int8); }
inline bool is_linear_recurrence(const Node& node) {
  return node.op == Op::linear_attention || node.op == Op::linear_state;
}
// Whether the node is a view that broadcasts along the axis.
inline bool repeats_along(const Node& node, int axis) { return node.op == Op::view && node.view().axes[axis] < 0; }
// Whether its shape and offsets are constants.
bool is_static(const Node& node);
// How many terms a product adds up for each element.
Dim depth_of(const Node& product);

}  // namespace weft::ir
