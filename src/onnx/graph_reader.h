#pragma once

#include <unordered_map>

#include "onnx/model.h"
#include "onnx/wire.h"

namespace weft::onnx {

// A graph with unique names and no function calls, whose nodes are still in the file's order.
struct RawGraph {
  Graph graph;
  // A TensorProto is parsed only if it proves to be used.
  std::unordered_map<std::string, std::variant<Message, ir::HostTensor>> constants;
};

RawGraph read_graph(const Message& model);

}  // namespace weft::onnx
