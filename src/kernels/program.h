#pragma once

#include <string>
#include <unordered_map>

#include "ir/index.h"
#include "ir/target.h"
#include "passes/fuse.h"
#include "passes/precision.h"
#include "passes/range_scalars.h"
#include "passes/storage.h"

namespace weft::kernels {

using namespace ir;  // Kernels are printed from its nodes.

using TensorId = uint32_t;

// A tensor in GPU memory: dense, with its axes in some order, and cut into segments if one binding cannot hold it.
struct Storage {
  const Node* node = nullptr;  // Null for a kernel's scratch space.
  DType dtype = DType::f32;
  Shape shape;
  Axes order;  // Outermost first.
  uint32_t segments = 1;
  bool is_cache = false;  // Then the shape includes its room to grow, and its buffer is the caller's.

  // A part or a window has no memory of its own, and binds `segments` of another's: see passes/storage.h.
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

struct Binding {
  TensorId tensor;
  uint32_t segment;
  bool is_written;
};

// The words of a uniform block that hold the range of workgroups.
constexpr size_t kReservedUniforms = 2;

// A shader and what it needs. Its storage buffers come first, then a uniform block: the first workgroup of the
// dispatch, the one past its last, and `uniforms`. So any range of the workgroups can be dispatched on its own.
struct Kernel {
  std::string kind;
  std::string wgsl;
  std::vector<Binding> bindings;
  std::vector<Expr> uniforms;
  Dim workgroups;
  Dim flops;
  const Node* root = nullptr;
  std::vector<uint32_t> origins;  // The ONNX nodes behind it.
  // If set, each workgroup depends on the one this many before it. A dispatch then starts only this many, and each of
  // those does all of its chain that lies in the range.
  std::optional<Dim> chains{};
};

struct Program {
  std::vector<Storage> tensors;
  std::unordered_map<const Node*, TensorId> stored;
  std::vector<Kernel> kernels;

  // See extremes.h. The pairs that a tensor's own kernel wrote, if it could, and those that each `extremes` node is
  // read from.
  std::unordered_map<const Node*, std::optional<TensorId>> watched;
  std::unordered_map<const Node*, TensorId> extremes;
  passes::NodeSet range_scalars;
  passes::Precision precision;

  // Whether kernels read the node from memory, once its own has run.
  bool is_in_memory(const Node* node) const { return stored.contains(node) || passes::is_stored_leaf(*node); }
  TensorId add_tensor(const Node* node, DType dtype, Shape shape, Axes order, const Limits& limits);
  // Makes storage for a leaf when it is first read.
  TensorId tensor_of(const Node* node, const Limits& limits);
  // The span's tensor, with only the segments that hold the span.
  TensorId window(const passes::Span& span, const Limits& limits);
};

// The storage that `generate` would give each group's root, and no kernels.
Program lay_out_roots(const std::vector<passes::Group>& groups, const Nodes& outputs, const Limits& limits);

// Chooses the layouts, and a kernel for each group. The `outputs` are stored row-major. `zeroed_kernel` is made to
// write zeros. See passes/precision.h for outputs that are observed.
Program generate(const std::vector<passes::Group>& groups, const Nodes& outputs, const Target& target,
                 std::optional<uint32_t> zeroed_kernel = {}, bool outputs_are_observed = false);

}  // namespace weft::kernels
