#pragma once

#include <unordered_map>

#include "onnx/model.h"

namespace weft::onnx {

using Types = std::initializer_list<std::string_view>;

bool has_type(const Node& node, Types types);
int64_t integer_attribute(const Node& node, std::string_view name, int64_t fallback);

// Who writes and reads each value of a model's main graph. The graph's nodes must outlast it.
class Wiring {
 public:
  explicit Wiring(const Model& model);

  // The node behind a value, if it has one of these types and an input. Nodes of the types `through` are passed over.
  const Node* writer(const std::string& value, Types types, Types through = {}) const;
  const std::vector<const Node*>& readers(const std::string& value) const;
  // The elements of a node's input, if that is a small constant of integers.
  std::optional<std::vector<int64_t>> constant(const Node& node, size_t input) const;
  // Whether two values are the same, or short formulas that are spelled alike.
  bool are_alike(const std::string& a, const std::string& b, int depth = 0) const;
  bool defines(const std::string& value) const;

 private:
  const Model& model_;
  std::unordered_map<std::string, const Node*> writers_;
  std::unordered_map<std::string, std::vector<const Node*>> readers_;
};

// Whether two nodes differ only in the names of their values.
bool do_the_same(const Node& a, const Node& b);

}  // namespace weft::onnx
