#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "ir/host_tensor.h"
#include "onnx/model.h"
#include "onnx/proto.h"

// Writes serialized ONNX models for tests:
//
//   onnx::MemoryFiles files(ModelBuilder(17)
//                               .input("x", DType::f32, {"batch", 4})
//                               .node("Softmax", {"x"}, {"y"}, {{"axis", -1}})
//                               .output("y")
//                               .bytes());
namespace weft::test {

using onnx::Proto;  // For what the builder does not spell.

// A TensorProto with its name, type and shape, and no elements.
Proto tensor_header(const std::string& name, ir::DType type, const ir::Extents& shape);
Proto tensor_proto(const std::string& name, const ir::HostTensor& tensor);

// A size, or the name of a free dimension.
struct DeclaredDim {
  DeclaredDim(int size) : size(size) {}          // NOLINT: implicit
  DeclaredDim(int64_t size) : size(size) {}      // NOLINT: implicit
  DeclaredDim(const char* name) : name(name) {}  // NOLINT: implicit
  int64_t size = -1;
  std::string name;
};

class ModelBuilder;

// {"axis", 1}, {"alpha", 0.5}, {"mode", "linear"}, {"axes", {0, 2}}, {"scales", {1.0, 2.0}}, {"body", subgraph}.
struct Attr {
  Attr(const std::string& name, int value) : Attr(name, int64_t{value}) {}
  Attr(const std::string& name, int64_t value);
  Attr(const std::string& name, ir::DType value) : Attr(name, static_cast<int64_t>(value)) {}
  Attr(const std::string& name, double value);
  Attr(const std::string& name, const char* value);
  Attr(const std::string& name, std::initializer_list<int> values)
      : Attr(name, std::vector<int64_t>(values.begin(), values.end())) {}
  Attr(const std::string& name, const std::vector<int64_t>& values);
  Attr(const std::string& name, std::initializer_list<double> values);
  Attr(const std::string& name, const std::vector<std::string>& values);
  Attr(const std::string& name, const ir::HostTensor& value);
  Attr(const std::string& name, const ModelBuilder& subgraph);
  explicit Attr(Proto attribute) : proto(std::move(attribute)) {}
  // In a function: the value of the caller's attribute.
  static Attr reference(const std::string& name, const std::string& callers_name);

  Proto proto;
};

// A model, a subgraph or the body of a function.
class ModelBuilder {
 public:
  using Names = std::vector<std::string>;

  explicit ModelBuilder(int opset = 21) : opset_(opset) {}

  ModelBuilder& input(const std::string& name, ir::DType type, const std::vector<DeclaredDim>& shape);
  // With the type and shape of `example`.
  ModelBuilder& input(const std::string& name, const ir::HostTensor& example);
  // With no declared rank, and perhaps no type.
  ModelBuilder& input(const std::string& name, std::optional<ir::DType> type = {});
  ModelBuilder& sequence_input(const std::string& name, ir::DType type);
  ModelBuilder& output(const std::string& name, std::optional<ir::DType> type = {});
  ModelBuilder& sequence_output(const std::string& name, ir::DType type);
  ModelBuilder& initializer(const std::string& name, const ir::HostTensor& tensor);
  // A list of int64, such as a shape or axes.
  ModelBuilder& ints(const std::string& name, const std::vector<int64_t>& values);
  ModelBuilder& external(const std::string& name, ir::DType type, const ir::Extents& shape, const std::string& location,
                         uint64_t offset = 0);
  // The type may start with a domain: "com.microsoft.Gelu".
  ModelBuilder& node(const std::string& type, const Names& inputs, const Names& outputs,
                     const std::vector<Attr>& attributes = {});
  // Names the next node.
  ModelBuilder& named(std::string name);
  ModelBuilder& function(const std::string& type, const ModelBuilder& body, const std::vector<Attr>& defaults = {});
  // Adds any field to the GraphProto.
  ModelBuilder& graph_field(uint32_t field, const Proto& value);

  const Proto& graph() const { return graph_; }
  std::vector<std::byte> bytes() const;
  // The model as the reader gives it.
  onnx::Model read() const;

 private:
  ModelBuilder& declare(bool is_input, const std::string& name, const Proto& type);

  int opset_;
  std::string next_name_;
  Proto graph_, as_function_, functions_;
};

}  // namespace weft::test
