#pragma once

#include "onnx/schema.h"
#include "onnx/wire.h"

namespace weft::onnx {

// The messages on the way from the top of a file to a tensor's bytes.
enum class Part : uint8_t { model, function, graph, node, attribute, tensor, payload, other };

inline Part part_in(Part outer, const Field& field) {
  struct Nesting {
    Part outer;
    uint32_t field;
    Part inner;
  };
  static constexpr Nesting kNestings[] = {
      {Part::model, ModelProto::graph, Part::graph},           {Part::model, ModelProto::functions, Part::function},
      {Part::function, FunctionProto::node, Part::node},       {Part::graph, GraphProto::node, Part::node},
      {Part::graph, GraphProto::initializer, Part::tensor},    {Part::node, NodeProto::attribute, Part::attribute},
      {Part::attribute, AttributeProto::t, Part::tensor},      {Part::attribute, AttributeProto::g, Part::graph},
      {Part::tensor, TensorProto::raw_data, Part::payload},    {Part::tensor, TensorProto::float_data, Part::payload},
      {Part::tensor, TensorProto::double_data, Part::payload},
  };
  if (field.type != WireType::delimited) return Part::other;
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer == outer && nesting.field == field.number) return nesting.inner;
  }
  return Part::other;
}

}  // namespace weft::onnx
