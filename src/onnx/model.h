#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/bundle.h"
#include "ir/host_tensor.h"
#include "onnx/files.h"

namespace weft::onnx {

// Tensors up to this size are read with the graph; larger ones stay in their files as weights.
constexpr uint64_t kMaxConstantBytes = 4096;

// Limits on a model, far above what real ones need.
constexpr size_t kMaxNodes = 1'000'000;
constexpr size_t kMaxNesting = 32;  // Of subgraphs and function calls.

// A tensor whose bytes the core never holds.
struct Weight {
  std::string name;
  ir::DType dtype = ir::DType::f32;
  ir::Extents shape;
  std::string location;  // As passed to Files::open.
  uint64_t offset = 0;
  std::vector<Weight> layers{};  // If it is a stack of others, which have its bytes in turn.
};

struct WeightSlot {
  uint32_t index;  // Into Model::weights.
};

// A large tensor is in memory only if the file does not hold its raw bytes (varint fields, sparse tensors).
using Initializer = std::variant<ir::HostTensor, WeightSlot>;

struct Dimension {
  int64_t size = -1;  // Negative if free.
  std::string name;
};

struct ValueInfo {
  std::string name;
  ir::BundleKind kind = ir::BundleKind::tensor;
  bool optional = false;
  std::optional<ir::DType> dtype;  // Subgraphs need not declare it.
  std::optional<std::vector<Dimension>> shape;
};

// What a free dimension is called: by its own name, or else "input[axis]".
std::string dim_name(const ValueInfo& value, size_t axis);

struct Graph;

// The monostate stands for kinds of attribute that no lowering needs (a type), and for empty lists.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                               std::vector<std::string>, ir::HostTensor, std::shared_ptr<const Graph>>;

// For the nodes that Weft writes itself.
constexpr std::string_view kOwnDomain = "weft";

struct Node {
  std::string name;
  std::string type;
  std::string domain;                        // "" for ONNX's own.
  int opset = 0;                             // Of that domain, where the node was written.
  uint32_t number = 0;                       // Unique in the model: its place in Model::node_labels.
  std::vector<std::string> inputs, outputs;  // "" where left out.
  std::vector<std::string> captures;         // Outer values that its subgraphs read, initializers aside.
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct Graph {
  std::vector<Node> nodes;  // Sorted so that every name is defined before its use.
  std::vector<ValueInfo> inputs, outputs;
};

// A model in normal form: functions are inlined, value names are unique across all subgraphs, and Constant nodes (and
// Identity nodes of constants) have become initializers. Initializers are not among the inputs, and every
// initializer and node is used.
struct Model {
  Graph graph;
  std::map<std::string, Initializer, std::less<>> initializers;  // Of every subgraph too.
  std::vector<Weight> weights;
  std::vector<std::string> node_labels;  // A node's name, or its type and first output if it has none.
};

// Reads the graph and the small tensors. External files are opened only for tiny tensors kept there.
Task<Model> read_model(Files& files);

// A serialized TensorProto, or a SequenceProto or OptionalProto of tensors, as `info` declares.
ir::Bundle<ir::HostTensor> parse_value(std::span<const std::byte> bytes, const ValueInfo& info);

}  // namespace weft::onnx
