#pragma once

#include "onnx/model.h"

namespace weft::onnx {

// A traced mixture has a turn for each expert (turn.h), whose size only the GPU knows. This replaces them by one turn
// for all pairs of a token and a choice, in which each layer picks its rows' weights from a stack of the experts'.
void roll_up_expert_loops(Model& model);

}  // namespace weft::onnx
