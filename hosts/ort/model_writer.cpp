#include "ort/model_writer.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "onnx/model.h"
#include "onnx/schema.h"

namespace weft::ort {
namespace {

using namespace onnx;

Proto type_proto(Ort::ConstTypeInfo type) {
  if (type.GetONNXType() == ONNX_TYPE_SEQUENCE) {
    const Ort::TypeInfo element = type.GetSequenceTypeInfo().GetSequenceElementType();
    return Proto().message(TypeProto::sequence_type,
                           Proto().message(TypeProto::elem_type, type_proto(element.GetConst())));
  }
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return {};
  const Ort::ConstTensorTypeAndShapeInfo info = type.GetTensorTypeAndShapeInfo();
  Proto tensor = Proto().integer(TypeProto::elem_type, info.GetElementType()), shape;
  if (!info.HasShape()) return Proto().message(TypeProto::tensor_type, tensor);
  const std::vector<const char*> names = info.GetSymbolicDimensions();
  for (size_t axis = 0; const int64_t size : info.GetShape()) {
    const char* name = names[axis++];
    shape.message(TensorShapeProto::dim, size >= 0 ? Proto().integer(TensorShapeProto::dim_value, size)
                                                   : Proto().text(TensorShapeProto::dim_param, name));
  }
  return Proto().message(TypeProto::tensor_type, tensor.message(TypeProto::shape, shape));
}

Proto value_proto(Ort::ConstValueInfo value) {
  return Proto()
      .text(ValueInfoProto::name, value.GetName())
      .message(ValueInfoProto::type, type_proto(value.TypeInfo()));
}

Proto tensor_header(Ort::ConstValue tensor) {
  const Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
  Proto header = Proto().integer(TensorProto::data_type, info.GetElementType());
  for (const int64_t size : info.GetShape()) header.integer(TensorProto::dims, size);
  return header;
}

std::span<const std::byte> bytes_of(Ort::ConstValue tensor) {
  return {static_cast<const std::byte*>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

void check(const Ort::Status& status) { Ort::ThrowOnError(status); }

template <class T, class Write>
Proto attribute_values(Ort::ConstOpAttr source, uint32_t field, Write write) {
  std::vector<T> values(1);
  check(field < AttributeProto::floats ? source.GetValue(values[0]) : source.GetValueArray(values));
  Proto proto = Proto().integer(AttributeProto::type, field - AttributeProto::f + 1);
  for (const T& value : values) (proto.*write)(field, value);
  return proto;
}

// Without its name.
Proto attribute_proto(Ort::ConstOpAttr source) {
  // clang-format off
  switch (source.GetType()) {
    case ORT_OP_ATTR_INT: return attribute_values<int64_t>(source, AttributeProto::i, &Proto::integer);
    case ORT_OP_ATTR_INTS: return attribute_values<int64_t>(source, AttributeProto::ints, &Proto::integer);
    case ORT_OP_ATTR_FLOAT: return attribute_values<float>(source, AttributeProto::f, &Proto::real);
    case ORT_OP_ATTR_FLOATS: return attribute_values<float>(source, AttributeProto::floats, &Proto::real);
    case ORT_OP_ATTR_STRING: return attribute_values<std::string>(source, AttributeProto::s, &Proto::text);
    case ORT_OP_ATTR_STRINGS: return attribute_values<std::string>(source, AttributeProto::strings, &Proto::text);
    case ORT_OP_ATTR_TENSOR: break;
    default: unsupported("the attribute {} is of a kind that cannot be read", quote(source.GetName()));
  }
  // clang-format on
  Ort::Value tensor;
  check(source.GetTensorAttributeAsOrtValue(tensor));
  return Proto().message(AttributeProto::t,
                         tensor_header(tensor.GetConst()).raw(TensorProto::raw_data, bytes_of(tensor.GetConst())));
}

}  // namespace

std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  for (const Ort::ConstValueInfo value : node.GetImplicitInputs()) values.push_back(value);
  std::erase_if(values, [](Ort::ConstValueInfo value) { return value == nullptr; });
  return values;
}

WrittenModel::WrittenModel(const Region& region, const std::vector<Ort::OperatorSet>& opsets, bool names_by_id)
    : names_by_id_(names_by_id) {
  constexpr int64_t kIrVersion = 10;
  model_.integer(ModelProto::ir_version, kIrVersion).message(ModelProto::graph, graph(region, ""));
  for (const auto& [domain, version] : opsets) {
    model_.message(ModelProto::opset_import,
                   Proto().text(OperatorSetIdProto::domain, domain).integer(OperatorSetIdProto::version, version));
  }
}

Proto WrittenModel::graph(const Region& region, const std::string& label) {
  Proto proto;
  std::set<std::string> defined;
  for (const Ort::ConstValueInfo input : region.inputs) {
    proto.message(GraphProto::input, value_proto(input));
    defined.insert(input.GetName());
  }
  const auto define_if_constant = [&](Ort::ConstValueInfo value) {
    if (value.IsConstantInitializer() && !value.IsFromOuterScope() && defined.insert(value.GetName()).second)
      proto.message(GraphProto::initializer, initializer(value));
  };
  for (const Ort::ConstNode source : region.nodes) {
    std::ranges::for_each(values_read_by(source), define_if_constant);
    proto.message(GraphProto::node,
                  node(source, names_by_id_ && label.empty() ? std::to_string(source.GetId()) : label));
  }
  for (const Ort::ConstValueInfo output : region.outputs) {
    define_if_constant(output);
    proto.message(GraphProto::output, value_proto(output));
  }
  return proto;
}

Proto WrittenModel::node(Ort::ConstNode source, const std::string& label) {
  const auto name_of = [](Ort::ConstValueInfo value) { return value == nullptr ? "" : value.GetName(); };
  Proto proto = Proto()
                    .text(NodeProto::name, names_by_id_ ? label : source.GetName())
                    .text(NodeProto::op_type, source.GetOperatorType())
                    .text(NodeProto::domain, source.GetDomain());
  for (const Ort::ConstValueInfo input : source.GetInputs()) proto.text(NodeProto::input, name_of(input));
  for (const Ort::ConstValueInfo output : source.GetOutputs()) proto.text(NodeProto::output, name_of(output));
  for (const Ort::ConstOpAttr attribute : source.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
      proto.message(NodeProto::attribute, attribute_proto(attribute).text(AttributeProto::name, attribute.GetName()));
  }
  for (const auto& [name, body] : source.GetSubgraphs()) {
    const Proto written = graph({body.GetNodes(), body.GetInputs(), body.GetOutputs()}, label);
    proto.message(NodeProto::attribute, Proto().text(AttributeProto::name, name).message(AttributeProto::g, written));
  }
  return proto;
}

Proto WrittenModel::initializer(Ort::ConstValueInfo value) {
  Ort::ConstValue tensor{nullptr};
  check(value.GetInitializer(tensor));
  Proto proto = tensor_header(tensor).text(TensorProto::name, value.GetName());
  const std::span<const std::byte> bytes = bytes_of(tensor);
  if (bytes.size() <= kMaxConstantBytes) return proto.raw(TensorProto::raw_data, bytes);
  proto.message(TensorProto::external_data, entry_proto("location", std::to_string(weights_.size())));
  weights_.push_back(bytes);
  return proto.integer(TensorProto::data_location, 1);
}

}  // namespace weft::ort
