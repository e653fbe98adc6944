#include "support/model_builder.h"

#include "onnx/memory_files.h"
#include "onnx/schema.h"

namespace weft::test {
namespace {

using namespace onnx;

Proto attribute(const std::string& name, uint32_t value_field) {
  return Proto().text(AttributeProto::name, name).integer(AttributeProto::type, value_field - AttributeProto::f + 1);
}

Proto tensor_type(std::optional<ir::DType> type, const std::vector<DeclaredDim>* shape = nullptr) {
  if (!type) return {};
  Proto tensor = Proto().integer(TypeProto::elem_type, static_cast<int64_t>(*type));
  if (shape != nullptr) {
    Proto dims;
    for (const DeclaredDim& dim : *shape) {
      dims.message(TensorShapeProto::dim, dim.size < 0 ? Proto().text(TensorShapeProto::dim_param, dim.name)
                                                       : Proto().integer(TensorShapeProto::dim_value, dim.size));
    }
    tensor.message(TypeProto::shape, dims);
  }
  return Proto().message(TypeProto::tensor_type, tensor);
}

Proto sequence_type(ir::DType type) {
  return Proto().message(TypeProto::sequence_type, Proto().message(TypeProto::elem_type, tensor_type(type)));
}

Proto qualified_type(const std::string& type, uint32_t domain_field, uint32_t name_field) {
  const size_t dot = type.rfind('.');
  if (dot == std::string::npos) return Proto().text(name_field, type);
  return Proto().text(domain_field, type.substr(0, dot)).text(name_field, type.substr(dot + 1));
}

}  // namespace

Proto tensor_header(const std::string& name, ir::DType type, const ir::Extents& shape) {
  Proto proto;
  for (const int64_t extent : shape) proto.integer(TensorProto::dims, extent);
  return proto.integer(TensorProto::data_type, static_cast<int64_t>(type)).text(TensorProto::name, name);
}

Proto tensor_proto(const std::string& name, const ir::HostTensor& tensor) {
  const std::string_view raw(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return tensor_header(name, tensor.dtype(), tensor.shape()).text(TensorProto::raw_data, raw);
}

Attr::Attr(const std::string& name, int64_t value)
    : proto(attribute(name, AttributeProto::i).integer(AttributeProto::i, value)) {}

Attr::Attr(const std::string& name, double value)
    : proto(attribute(name, AttributeProto::f).real(AttributeProto::f, static_cast<float>(value))) {}

Attr::Attr(const std::string& name, const char* value)
    : proto(attribute(name, AttributeProto::s).text(AttributeProto::s, value)) {}

Attr::Attr(const std::string& name, const std::vector<int64_t>& values) : proto(attribute(name, AttributeProto::ints)) {
  for (const int64_t value : values) proto.integer(AttributeProto::ints, value);
}

Attr::Attr(const std::string& name, std::initializer_list<double> values)
    : proto(attribute(name, AttributeProto::floats)) {
  for (const double value : values) proto.real(AttributeProto::floats, static_cast<float>(value));
}

Attr::Attr(const std::string& name, const std::vector<std::string>& values)
    : proto(attribute(name, AttributeProto::strings)) {
  for (const std::string& value : values) proto.text(AttributeProto::strings, value);
}

Attr::Attr(const std::string& name, const ir::HostTensor& value)
    : proto(attribute(name, AttributeProto::t).message(AttributeProto::t, tensor_proto("", value))) {}

Attr::Attr(const std::string& name, const ModelBuilder& subgraph)
    : proto(attribute(name, AttributeProto::g).message(AttributeProto::g, subgraph.graph())) {}

Attr Attr::reference(const std::string& name, const std::string& callers_name) {
  return Attr(Proto().text(AttributeProto::name, name).text(AttributeProto::ref_attr_name, callers_name));
}

ModelBuilder& ModelBuilder::declare(bool is_input, const std::string& name, const Proto& type) {
  as_function_.text(is_input ? FunctionProto::input : FunctionProto::output, name);
  return graph_field(is_input ? GraphProto::input : GraphProto::output,
                     Proto().text(ValueInfoProto::name, name).message(ValueInfoProto::type, type));
}

ModelBuilder& ModelBuilder::input(const std::string& name, ir::DType type, const std::vector<DeclaredDim>& shape) {
  return declare(true, name, tensor_type(type, &shape));
}

ModelBuilder& ModelBuilder::input(const std::string& name, const ir::HostTensor& example) {
  return input(name, example.dtype(), std::vector<DeclaredDim>(example.shape().begin(), example.shape().end()));
}

ModelBuilder& ModelBuilder::input(const std::string& name, std::optional<ir::DType> type) {
  return declare(true, name, tensor_type(type));
}

ModelBuilder& ModelBuilder::sequence_input(const std::string& name, ir::DType type) {
  return declare(true, name, sequence_type(type));
}

ModelBuilder& ModelBuilder::output(const std::string& name, std::optional<ir::DType> type) {
  return declare(false, name, tensor_type(type));
}

ModelBuilder& ModelBuilder::sequence_output(const std::string& name, ir::DType type) {
  return declare(false, name, sequence_type(type));
}

ModelBuilder& ModelBuilder::initializer(const std::string& name, const ir::HostTensor& tensor) {
  return graph_field(GraphProto::initializer, tensor_proto(name, tensor));
}

ModelBuilder& ModelBuilder::ints(const std::string& name, const std::vector<int64_t>& values) {
  return initializer(name, ir::HostTensor::from_integers(ir::DType::i64, {std::ssize(values)}, values));
}

ModelBuilder& ModelBuilder::external(const std::string& name, ir::DType type, const ir::Extents& shape,
                                     const std::string& location, uint64_t offset) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return Proto().text(StringStringEntryProto::key, key).text(StringStringEntryProto::value, value);
  };
  return graph_field(GraphProto::initializer,
                     tensor_header(name, type, shape)
                         .message(TensorProto::external_data, entry("location", location))
                         .message(TensorProto::external_data, entry("offset", std::to_string(offset)))
                         .integer(TensorProto::data_location, 1));
}

ModelBuilder& ModelBuilder::node(const std::string& type, const Names& inputs, const Names& outputs,
                                 const std::vector<Attr>& attributes) {
  Proto node = qualified_type(type, NodeProto::domain, NodeProto::op_type);
  node.text(NodeProto::name, std::exchange(next_name_, ""));
  for (const std::string& name : inputs) node.text(NodeProto::input, name);
  for (const std::string& name : outputs) node.text(NodeProto::output, name);
  for (const Attr& attr : attributes) node.message(NodeProto::attribute, attr.proto);
  as_function_.message(FunctionProto::node, node);
  return graph_field(GraphProto::node, node);
}

ModelBuilder& ModelBuilder::named(std::string name) {
  next_name_ = std::move(name);
  return *this;
}

ModelBuilder& ModelBuilder::function(const std::string& type, const ModelBuilder& body,
                                     const std::vector<Attr>& defaults) {
  Proto function = qualified_type(type, FunctionProto::domain, FunctionProto::name).append(body.as_function_);
  function.message(FunctionProto::opset_import, Proto().integer(OperatorSetIdProto::version, body.opset_));
  for (const Attr& attr : defaults) function.message(FunctionProto::attribute_proto, attr.proto);
  functions_.message(ModelProto::functions, function);
  return *this;
}

ModelBuilder& ModelBuilder::graph_field(uint32_t field, const Proto& value) {
  graph_.message(field, value);
  return *this;
}

std::vector<std::byte> ModelBuilder::bytes() const {
  const auto import = [](std::string_view domain, int version) {
    return Proto().text(OperatorSetIdProto::domain, domain).integer(OperatorSetIdProto::version, version);
  };
  return Proto()
      .integer(ModelProto::ir_version, 10)
      .message(ModelProto::graph, graph_)
      .message(ModelProto::opset_import, import("", opset_))
      .message(ModelProto::opset_import, import("com.microsoft", 1))
      .append(functions_)
      .bytes();
}

Model ModelBuilder::read() const {
  MemoryFiles files(bytes());
  return read_model(files).wait();
}

}  // namespace weft::test
