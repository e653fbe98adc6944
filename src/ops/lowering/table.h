#pragma once

#include <string_view>
#include <vector>

#include "onnx/model.h"

namespace weft::ops {

struct Operator;

struct OperatorName {
  std::string_view domain, type;
  int since;
};

// Every supported operator once, sorted by domain and type.
std::vector<OperatorName> supported_operators();
// Null if there is none for the node's domain, type and opset.
const Operator* find_operator(const onnx::Node& node);
// Fails with a list of all the operators in the model that have no lowering.
void check_operators(const onnx::Model& model);

}  // namespace weft::ops
