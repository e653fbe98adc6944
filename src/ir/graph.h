#pragma once

#include <deque>
#include <unordered_map>

#include "ir/node.h"

namespace weft::ir {

// Owns immutable nodes and shares equal ones. A pass adds nodes and leaves the old ones unreferenced.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Folds and simplifies the node, then returns it or its equal.
  const Node* add(Node node);
  size_t size() const { return nodes_.size(); }
  void set_origin(uint32_t origin) { origin_ = origin; }

 private:
  const Node* intern(Node node);

  std::deque<Node> nodes_;
  std::unordered_multimap<uint64_t, const Node*> by_hash_;
  uint32_t origin_ = 0;
};

// Everything that `roots` depend on, themselves included, inputs first.
Nodes reachable(const Nodes& roots);

std::string describe(DType type, const Shape& shape);
// One line a node.
std::string to_string(const Nodes& roots);

}  // namespace weft::ir
