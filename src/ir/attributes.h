#pragma once

#include <array>
#include <variant>

#include "ir/algebra/expr.h"
#include "ir/host_tensor.h"

namespace weft::ir {

// Scalar functions. Each has a row in scalar_functions.cpp here, and one in kir/scalars.cpp.
enum class Fn : uint8_t {
  cast,
  strict_cast,
  bitcast,
  neg,
  abs,
  exp,
  log,
  sqrt,
  sin,
  cos,
  atan,
  tanh,
  erf,
  floor,
  ceil,
  round,
  is_nan,
  bit_not,
  add,
  sub,
  mul,
  div,
  precise_div,
  rem,
  pow,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  equal,
  less,
  less_equal,
  below,
  before_splice,
  select,
};

enum class Reduction : uint8_t { sum, product, min, max, replace };

using Axes = std::vector<int>;

// Which input or weight a leaf is. For a chunk, a number that keeps it apart from equal ones.
struct LeafId {
  uint32_t number;
  bool operator==(const LeafId&) const = default;
};

struct Constant {
  HostTensor data;
  bool operator==(const Constant& other) const { return data.same_content(other.data); }
};

struct SizeList {
  std::vector<Dim> values;
  bool operator==(const SizeList&) const = default;
};

// Output axis o walks input axis axes[o] (none if -1) by steps[o], from offsets[input axis].
struct View {
  Axes axes;
  std::vector<int64_t> steps;
  std::vector<Dim> offsets;
  bool operator==(const View&) const = default;
};

struct Padding {
  std::vector<Dim> before;
  bool operator==(const Padding&) const = default;
};

struct Axis {
  int number;
  bool operator==(const Axis&) const = default;
};

struct Reduce {
  Reduction how;
  Axes axes;  // They remain, with size 1.
  bool operator==(const Reduce&) const = default;
};

// The rows of a sort's input consist of sorted runs of this length.
struct SortedRuns {
  int64_t length;
  bool operator==(const SortedRuns&) const = default;
};

// Whether the model lets a matmul round its left operand to int8, in blocks.
enum class Accuracy : uint8_t { full, int8 };

struct ConvWindow {
  std::vector<int64_t> strides, dilations;
  bool operator==(const ConvWindow&) const = default;
};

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

struct DeltaRule {
  bool corrects;  // Whether a token's update is its value less what the state already holds for its key.
  bool operator==(const DeltaRule&) const = default;
};

using Attributes = std::variant<std::monostate, LeafId, Constant, SizeList, Fn, View, Padding, Axis, Reduction, Reduce,
                                SortedRuns, Accuracy, ConvWindow, Recurrence, DeltaRule>;

}  // namespace weft::ir
