#pragma once

#include "ir/graph.h"

namespace weft::ir {

// What the leaves of a graph stand for.
struct Bindings {
  std::span<const int64_t> symbols{};
  std::span<const HostTensor> inputs{};
  std::span<const HostTensor> weights{};
};

// The plain CPU evaluator: it folds constants, computes the values that decide shapes, and is the oracle for kernels.
// It computes in double precision and rounds the result of every node to that node's type.
std::vector<HostTensor> evaluate(const Nodes& roots, const Bindings& bindings);
HostTensor evaluate_node(const Node& node, const std::vector<HostTensor>& inputs, const Bindings& bindings);

Extents evaluate(std::span<const Dim> shape, std::span<const int64_t> symbols);

}  // namespace weft::ir
