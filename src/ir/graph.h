#pragma once

#include <deque>
#include <unordered_map>

#include "ir/expr.h"
#include "ir/host_tensor.h"

namespace weft::ir {

class Graph;

// The primitives. The builders in build.h say what each computes; this says where a Node keeps its parameters.
enum class Op : uint8_t {
  input,        // slot
  weight,       // slot
  constant,     // data
  sizes,        // offsets: the elements
  iota,         // One axis.
  elementwise,  // fn. The inputs have the node's shape.
  reshape,
  view,     // Output axis o walks input axis axes[o] (none if -1) by steps[o], from offsets[input axis].
  pad,      // offsets: padding before each axis. Input 1 is the scalar fill.
  concat,   // axes[0]
  gather,   // Inputs: data, then an int32 coordinate for each of its axes, in the node's shape.
  scatter,  // reduction. Inputs: data, updates, then a coordinate for each axis of data, in the updates' shape.
  reduce,   // reduction, axes. The axes remain, with size 1.
  scan,     // reduction. Along the last axis.
  sort,     // Along the last axis.
  matmul,   // The inputs have equal batch axes.
  conv,     // steps: strides, then dilations. offsets: padding before each spatial axis.

  recurrent,  // See recurrent.h. steps and data hold its Recurrence.
  suppress,   // See suppress.h.
  extremes,   // Two elements, each of which is read only through a view of its own.
};

// Scalar functions. Each has a row in scalar_functions.cpp here, and one in kernels/scalar_code.cpp.
enum class Fn : uint8_t {
  cast,
  strict_cast,
  bitcast,
  neg,
  abs,
  exp,
  log,
  sqrt,
  sin,
  cos,
  atan,
  tanh,
  erf,
  floor,
  ceil,
  round,
  is_nan,
  bit_not,
  add,
  sub,
  mul,
  div,
  precise_div,
  rem,
  pow,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  equal,
  less,
  less_equal,
  below,
  select,
};

enum class Reduction : uint8_t { sum, product, min, max, replace };

using Axes = std::vector<int>;

struct Node {
  Op op = Op::input;
  DType dtype = DType::f32;
  Shape shape{};
  std::vector<const Node*> inputs{};

  Fn fn = Fn::cast;
  Reduction reduction = Reduction::sum;
  uint32_t slot = 0;
  Axes axes{};
  std::vector<int64_t> steps{};
  std::vector<Dim> offsets{};
  HostTensor data{};

  // Set by the graph.
  Graph* graph = nullptr;
  uint32_t id = 0;      // Greater than that of every input.
  uint32_t origin = 0;  // The ONNX node that it came from.

  int rank() const { return static_cast<int>(shape.size()); }
  Dim size() const { return product(shape); }
};

// Owns immutable nodes and shares equal ones. A pass adds nodes and leaves the old ones unreferenced.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Folds and simplifies the node, then returns it or its equal.
  const Node* add(Node node);
  size_t size() const { return nodes_.size(); }
  void set_origin(uint32_t origin) { origin_ = origin; }

 private:
  const Node* intern(Node node);

  std::deque<Node> nodes_;
  std::unordered_multimap<uint64_t, const Node*> by_hash_;
  uint32_t origin_ = 0;
};

using Nodes = std::vector<const Node*>;

// Everything that `roots` depend on, themselves included, inputs first.
Nodes reachable(const Nodes& roots);

std::string_view name(Op op);
std::string describe(DType type, const Shape& shape);
// One line a node.
std::string to_string(const Nodes& roots);

}  // namespace weft::ir
