#pragma once

#include <array>

#include "ir/build.h"

// The primitive whose time loop runs inside one kernel.
namespace weft::ir {

// The gates of each are in ONNX's order.
enum class Cell : uint8_t {
  plain,
  gru,
  gru_linear_before_reset,
  lstm,
  lstm_coupled,  // The forget gate is the input gate's complement.
};

struct Activation {
  enum class Kind : uint8_t {
    relu,
    tanh,
    sigmoid,
    affine,
    leaky_relu,
    thresholded_relu,
    scaled_tanh,
    hard_sigmoid,
    elu,
    softsign,
    softplus,
  };

  Kind kind = Kind::tanh;
  float alpha = 0, beta = 0;

  bool operator==(const Activation&) const = default;
};

struct Recurrence {
  Cell cell = Cell::plain;
  std::array<Activation, 3> activations{};  // ONNX's f, g and h.
  float clip = 0;                           // Bounds the arguments of f and g, if positive.

  bool is_lstm() const { return cell == Cell::lstm || cell == Cell::lstm_coupled; }
  int gates() const { return is_lstm() ? 4 : cell == Cell::plain ? 1 : 3; }
  // The hidden state, and an LSTM's cell state.
  int states() const { return is_lstm() ? 2 : 1; }
  bool operator==(const Recurrence&) const = default;
};

// Runs L independent layers forwards over T steps for a batch of B, and gives the states after every step as
// [L, T, B, states, H]. All are float32:
//   drive    [L, T, B, gates, H]  what the input and the biases add to each gate
//   weights  [L, H, H, gates]     from each unit of the previous hidden state to each unit's gates
//   initial  [L, B, states, H]
//   extras   [L, 3, H]            an LSTM's peepholes, or in row 0 the bias that a GRU adds before its reset
Value recurrent(Value drive, Value weights, Value initial, Value extras, const Recurrence& recurrence);

Recurrence recurrence_of(const Node& node);
void evaluate_recurrent(const Node& node, const std::vector<HostTensor>& inputs, HostTensor& out);

}  // namespace weft::ir
