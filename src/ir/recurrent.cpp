#include "ir/recurrent.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace weft::ir {
namespace {

using Units = std::vector<double>;

double activate(const Activation& activation, double x) {
  using Kind = Activation::Kind;
  const double alpha = activation.alpha, beta = activation.beta;
  switch (activation.kind) {
    case Kind::relu:
      return std::max(x, 0.0);
    case Kind::tanh:
      return std::tanh(x);
    case Kind::sigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::affine:
      return alpha * x + beta;
    case Kind::leaky_relu:
      return x >= 0 ? x : alpha * x;
    case Kind::thresholded_relu:
      return x > alpha ? x : 0;
    case Kind::scaled_tanh:
      return alpha * std::tanh(beta * x);
    case Kind::hard_sigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::elu:
      return x >= 0 ? x : alpha * std::expm1(x);
    case Kind::softsign:
      return x / (1 + std::abs(x));
    case Kind::softplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

// One row of the batch in one layer.
struct Sequence {
  const Recurrence& recurrence;
  const HostTensor &drives, &weights, &extras;
  int64_t layer, size;
  Units hidden{}, memory{};

  double gate(int activation, double x) const {
    const double bound = recurrence.clip;
    return activate(recurrence.activations[activation], bound > 0 ? std::clamp(x, -bound, bound) : x);
  }
  double extra(int row, int64_t unit) const { return extras.real((layer * 3 + row) * size + unit); }
  double feedback(const Units& from, int gate, int64_t unit) const {
    double sum = 0;
    for (int64_t k = 0; k < size; ++k) {
      sum += from[k] * weights.real(((layer * size + k) * size + unit) * recurrence.gates() + gate);
    }
    return sum;
  }

  // `row` counts the drive's [L, T, B].
  void advance(int64_t row) {
    const Units before = hidden;
    const auto drive = [&](int g, int64_t unit) { return drives.real((row * recurrence.gates() + g) * size + unit); };
    const auto total = [&](int g, int64_t unit) { return drive(g, unit) + feedback(before, g, unit); };
    Units reset = before;
    for (int64_t u = 0; u < size && recurrence.cell == Cell::gru; ++u) reset[u] *= gate(0, total(1, u));
    for (int64_t u = 0; u < size; ++u) {
      if (recurrence.cell == Cell::plain) {
        hidden[u] = gate(0, total(0, u));
      } else if (recurrence.is_lstm()) {
        const double admit = gate(0, total(0, u) + extra(0, u) * memory[u]);
        const double keep = recurrence.cell == Cell::lstm ? gate(0, total(2, u) + extra(2, u) * memory[u]) : 1 - admit;
        memory[u] = keep * memory[u] + admit * gate(1, total(3, u));
        hidden[u] = gate(0, total(1, u) + extra(1, u) * memory[u]) * activate(recurrence.activations[2], memory[u]);
      } else {
        const double late_reset = recurrence.cell == Cell::gru ? 1 : gate(0, total(1, u));
        const double fresh = gate(1, drive(2, u) + late_reset * (feedback(reset, 2, u) + extra(0, u)));
        hidden[u] = std::lerp(fresh, before[u], gate(0, total(0, u)));
      }
    }
  }
};

}  // namespace

Value recurrent(Value drive, Value weights, Value initial, Value extras, const Recurrence& recurrence) {
  expect(drive.rank() == 5 && drive.dtype() == DType::f32, "a float32 drive of rank 5");
  const Dim &layers = drive.dim(0), &batch = drive.dim(2), size = fixed(drive.dim(4));
  Node node{.op = Op::recurrent, .dtype = DType::f32, .attributes = recurrence};
  node.shape = {layers, drive.dim(1), batch, recurrence.states(), size};
  node.inputs = {broadcast(drive, {layers, drive.dim(1), batch, recurrence.gates(), size}).node(),
                 broadcast(weights, {layers, size, size, recurrence.gates()}).node(),
                 broadcast(initial, {layers, batch, recurrence.states(), size}).node(),
                 broadcast(extras, {layers, 3, size}).node()};
  return drive.graph().add(std::move(node));
}

void evaluate_recurrent(const Node& node, const std::vector<HostTensor>& inputs, HostTensor& out) {
  const auto& recurrence = std::get<Recurrence>(node.attributes);
  const int64_t steps = out.shape()[1], batch = out.shape()[2], states = out.shape()[3], size = out.shape()[4];
  for (int64_t which = 0; which < out.shape()[0] * batch; ++which) {
    Sequence sequence{recurrence, inputs[0], inputs[1], inputs[3], which / batch, size};
    for (int64_t i = 0; i < states * size; ++i) {
      (i < size ? sequence.hidden : sequence.memory).push_back(inputs[2].real(which * states * size + i));
    }
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t row = (sequence.layer * steps + step) * batch + which % batch;
      sequence.advance(row);
      for (int64_t i = 0; i < states * size; ++i) {
        out.set_real(row * states * size + i, i < size ? sequence.hidden[i] : sequence.memory[i - size]);
      }
    }
  }
}

}  // namespace weft::ir
