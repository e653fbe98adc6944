#include "ops/language/unrolled_recurrence.h"

#include "ops/arrange.h"
#include "ops/formulas.h"
#include "ops/unrolling.h"

namespace weft::ops {
namespace {

Value activated(const Activation& activation, Value x) {
  const double alpha = activation.alpha, beta = activation.beta;
  switch (activation.kind) {
    case Activation::Kind::relu:
      return max(x, 0);
    case Activation::Kind::tanh:
      return tanh(x);
    case Activation::Kind::sigmoid:
      return sigmoid(x);
    case Activation::Kind::affine:
      return alpha * x + beta;
    case Activation::Kind::leaky_relu:
      return leaky_relu(x, alpha);
    case Activation::Kind::thresholded_relu:
      return select(x > alpha, x, 0);
    case Activation::Kind::scaled_tanh:
      return alpha * tanh(beta * x);
    case Activation::Kind::hard_sigmoid:
      return hard_sigmoid(x, alpha, beta);
    case Activation::Kind::elu:
      return elu(x, alpha);
    case Activation::Kind::softsign:
      return softsign(x);
    case Activation::Kind::softplus:
      return softplus(x);
  }
  return x;
}

// The states after one step. Each is [layers, batch, units], and the drive is [layers, batch, gates, units].
std::vector<Value> next_states(const std::vector<Value>& states, Value drive, Value weights, Value extras,
                               const Recurrence& recurrence) {
  const Value hidden = states.front(), memory = states.back();
  const auto gate = [&](int activation, Value x) {
    const double bound = recurrence.clip;
    return activated(recurrence.activations[activation], bound > 0 ? clamp(x, -bound, bound) : x);
  };
  const auto extra = [&](int row) { return slice(extras, 1, row, 1); };
  const auto feedback = [&](Value from, int g) { return matmul(from, pick(weights, 3, g)); };
  const auto total = [&](int g) { return pick(drive, 2, g) + feedback(hidden, g); };
  if (recurrence.cell == Cell::plain) return {gate(0, total(0))};
  if (recurrence.is_lstm()) {
    const Value admit = gate(0, total(0) + extra(0) * memory);
    const Value keep = recurrence.cell == Cell::lstm ? gate(0, total(2) + extra(2) * memory) : 1 - admit;
    const Value cell = keep * memory + admit * gate(1, total(3));
    return {gate(0, total(1) + extra(1) * cell) * activated(recurrence.activations[2], cell), cell};
  }
  const Value update = gate(0, total(0)), reset = gate(0, total(1));
  const Value recalled =
      recurrence.cell == Cell::gru ? feedback(reset * hidden, 2) : reset * (feedback(hidden, 2) + extra(0));
  return {(1 - update) * gate(1, pick(drive, 2, 2) + recalled) + update * hidden};
}

}  // namespace

Value unrolled_recurrence(Value drive, Value weights, Value initial, Value extras, const Recurrence& recurrence) {
  const int64_t steps = unrolled_count("float64 steps", drive.dim(1));
  if (steps == 0) return insert_axis(initial, 1, 0);
  std::vector<Value> states, history;
  for (int i = 0; i < recurrence.states(); ++i) states.push_back(pick(initial, 2, i));
  for (int64_t step = 0; step < steps; ++step) {
    states = next_states(states, pick(drive, 1, step), weights, extras, recurrence);
    history.push_back(stack(states, 2));
  }
  return stack(history, 1);
}

}  // namespace weft::ops
