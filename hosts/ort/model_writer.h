#pragma once

#include <onnxruntime_cxx_api.h>

#include <set>

#include "onnx/proto.h"

namespace weft::ort {

// Some nodes of one of ONNX Runtime's graphs, and the values at their edge.
struct Region {
  std::vector<Ort::ConstNode> nodes;
  std::vector<Ort::ConstValueInfo> inputs{}, outputs{};
};

// A region as an ONNX file. Its weights are not copied: each is external data that lies in ONNX Runtime's memory.
class WrittenModel {
 public:
  // With `names_by_id`, each node is called by the id of the region's node that it is or lies in.
  WrittenModel(const Region& region, const std::vector<Ort::OperatorSet>& opsets, bool names_by_id = false);

  const std::vector<std::byte>& bytes() const { return model_.bytes(); }
  // Each one's location is its position here.
  const std::vector<std::span<const std::byte>>& weights() const { return weights_; }

 private:
  onnx::Proto graph(const Region& region, const std::string& label);
  onnx::Proto node(Ort::ConstNode source, const std::string& label);
  onnx::Proto initializer(Ort::ConstValueInfo value);

  bool names_by_id_;
  onnx::Proto model_;
  std::vector<std::span<const std::byte>> weights_;
};

// A node's inputs and what its subgraphs read, without those that are left out.
std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node);

}  // namespace weft::ort
