#include "ir/linear_attention.h"

namespace weft::ir {
namespace {

Shape with_matrix(Value stack, const Dim& rows, const Dim& columns) {
  Shape shape = stack.shape();
  shape.end()[-2] = rows;
  shape.back() = columns;
  return shape;
}

Node recurrence_node(Op op, const LinearRecurrence& given) {
  const Value value = given.value, one = scalar(value.graph(), DType::f32, 1);
  const Dim &tokens = value.dim(-2), &key_size = given.key.dim(-1);
  const auto spread = [&](Value x, const Dim& rows, const Dim& columns) {
    return broadcast(x ? x : one, with_matrix(value, rows, columns)).node();
  };
  return {op,
          DType::f32,
          value.shape(),
          {spread(given.key, tokens, key_size), value.node(), spread(given.decay, tokens, key_size),
           spread(given.beta, tokens, 1), spread(given.state, key_size, value.dim(-1))},
          DeltaRule{static_cast<bool>(given.beta)}};
}

}  // namespace

bool LinearRecurrence::fits() const {
  constexpr int64_t kLongestKey = 512;
  const Dim &key_size = key.dim(-1), &value_size = value.dim(-1);
  return value.dtype() == DType::f32 && state.dtype() == DType::f32 && key_size.is_constant() &&
         value_size.is_constant() && key_size.constant() > 0 && key_size.constant() <= kLongestKey &&
         is_less(0, value.dim(-2));
}

Value LinearRecurrence::attend(Value query) const {
  Node node = recurrence_node(Op::linear_attention, *this);
  node.inputs.push_back(broadcast(query, node.inputs[kLinearKey]->shape).node());
  return value.graph().add(std::move(node));
}

Value LinearRecurrence::final_state(DType type) const {
  Node node = recurrence_node(Op::linear_state, *this);
  node.shape = node.inputs[kLinearState]->shape;
  node.dtype = type;
  return value.graph().add(std::move(node));
}

void evaluate_linear_recurrence(const Node& node, const std::vector<HostTensor>& inputs, HostTensor& out) {
  const Extents& shape = inputs[kLinearValue].shape();
  const int64_t tokens = shape.end()[-2], columns = shape.back(), rows = inputs[kLinearKey].shape().back();
  const bool corrects = std::get<DeltaRule>(node.attributes).corrects, attends = node.op == Op::linear_attention;
  std::vector<double> state(rows);
  // The columns of a state do not affect each other.
  for (int64_t which = 0; which < inputs[kLinearValue].size() / tokens; ++which) {
    const int64_t batch = which / columns, column = which % columns;
    const auto place = [&](int64_t row) { return (batch * rows + row) * columns + column; };
    for (int64_t row = 0; row < rows; ++row) state[row] = inputs[kLinearState].real(place(row));
    for (int64_t token = batch * tokens; token < (batch + 1) * tokens; ++token) {
      const auto at = [&](LinearInput input, int64_t row) { return inputs[input].real(token * rows + row); };
      double update = inputs[kLinearValue].real(token * columns + column), read = 0;
      for (int64_t row = 0; row < rows; ++row) {
        state[row] *= at(kLinearDecay, row);
        if (corrects) update -= at(kLinearKey, row) * state[row];
      }
      for (int64_t row = 0; row < rows; ++row) {
        state[row] += at(kLinearKey, row) * inputs[kLinearBeta].real(token) * update;
        if (attends) read += at(kLinearQuery, row) * state[row];
      }
      if (attends) out.set_real(token * columns + column, read);
    }
    for (int64_t row = 0; row < rows && !attends; ++row) out.set_real(place(row), state[row]);
  }
}

}  // namespace weft::ir
