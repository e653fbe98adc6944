#pragma once

#include "onnx/model.h"

namespace weft::onnx {

// An output that callers feed back as an input of the next run.
struct State {
  size_t input, output;
  // A KV cache grows along its last axis but one. A recurrent state keeps its size.
  bool grows;
  // A sliding cache keeps whatever size it is given on that axis, but needs at least this one. Otherwise 0.
  int64_t window = 0;
};

// Finds them by the operators that carry state, and by the names that exporters give it. In the order of the outputs.
std::vector<State> find_states(const Graph& graph);

}  // namespace weft::onnx
