#pragma once

#include "onnx/experts/wiring.h"

namespace weft::onnx {

// One turn of a traced loop over experts. In PyTorch:
//
//   slot, token = where(one_hot(choices).permute(2, 1, 0)[expert])
//   total.index_add_(0, token, experts[expert](x[token]) * shares[token, slot, None])
struct Turn {
  std::string choices;
  int64_t expert = 0, expert_count = 0;
  // The NonZero, and the nodes from there to the `terms`. Each row of those depends on its own pair alone.
  std::vector<const Node*> body{};
  std::string terms{}, total_before{};
  const Node* sum = nullptr;  // It gives the next total.

  // The turn that starts at this node, if there is one.
  static std::optional<Turn> from(const Node& non_zero, const Wiring& wiring);
};

// Whether the node is a matmul that neither scales nor transposes its first input.
bool is_linear(const Node& node);

}  // namespace weft::onnx
