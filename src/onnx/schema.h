#pragma once

#include <cstdint>

// The field numbers of onnx.proto and onnx-data.proto that Weft reads.
namespace weft::onnx {

struct ModelProto {
  enum : uint32_t { ir_version = 1, graph = 7, opset_import = 8, functions = 25 };
};
struct OperatorSetIdProto {
  enum : uint32_t { domain = 1, version = 2 };
};
struct FunctionProto {
  enum : uint32_t {
    name = 1,
    input = 4,
    output = 5,
    node = 7,
    opset_import = 9,
    domain = 10,
    attribute_proto = 11,
    overload = 13
  };
};
struct GraphProto {
  enum : uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse_initializer = 15 };
};
struct NodeProto {
  enum : uint32_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8 };
};
struct AttributeProto {
  enum : uint32_t { name = 1, f, i, s, t, g, floats, ints, strings, type = 20, ref_attr_name, sparse_tensor };
};
struct TensorProto {
  enum : uint32_t {
    dims = 1,
    data_type,
    segment,
    float_data,
    int32_data,
    string_data,
    int64_data,
    name,
    raw_data,
    double_data,
    uint64_data,
    external_data = 13,
    data_location
  };
};
struct SparseTensorProto {
  enum : uint32_t { values = 1, indices, dims };
};
struct StringStringEntryProto {
  enum : uint32_t { key = 1, value };
};
struct ValueInfoProto {
  enum : uint32_t { name = 1, type };
};
struct TypeProto {
  enum : uint32_t { tensor_type = 1, sequence_type = 4, optional_type = 9 };
  // Of the messages in those fields.
  enum : uint32_t { elem_type = 1, shape };
};
struct TensorShapeProto {
  enum : uint32_t { dim = 1 };
  // Of a dimension.
  enum : uint32_t { dim_value = 1, dim_param };
};
struct SequenceProto {
  enum : uint32_t { tensor_values = 3 };
};
struct OptionalProto {
  enum : uint32_t { tensor_value = 3, sequence_value = 5 };
};

}  // namespace weft::onnx
