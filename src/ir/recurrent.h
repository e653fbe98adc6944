#pragma once

#include <array>

#include "ir/build.h"

// The primitive whose time loop runs inside one kernel.
namespace weft::ir {

// Runs L independent layers forwards over T steps for a batch of B, and gives the states after every step as
// [L, T, B, states, H]. All are float32:
//   drive    [L, T, B, gates, H]  what the input and the biases add to each gate
//   weights  [L, H, H, gates]     from each unit of the previous hidden state to each unit's gates
//   initial  [L, B, states, H]
//   extras   [L, 3, H]            an LSTM's peepholes, or in row 0 the bias that a GRU adds before its reset
Value recurrent(Value drive, Value weights, Value initial, Value extras, const Recurrence& recurrence);

void evaluate_recurrent(const Node& node, const std::vector<HostTensor>& inputs, HostTensor& out);

}  // namespace weft::ir
