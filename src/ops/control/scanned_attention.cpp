#include "ops/control/scanned_attention.h"

#include <algorithm>
#include <unordered_set>

#include "ir/index.h"
#include "ir/linear_attention.h"
#include "ops/arrange.h"
#include "ops/formulas.h"
#include "ops/language/heads.h"
#include "ops/unrolling.h"

namespace weft::ops {
namespace {

// Looks behind the casts between floats that need not round.
Value uncast(Value x) {
  for (;; x = x.node()->inputs[0]) {
    const bool is_lazy =
        is_call_of(x.node(), Fn::cast) || (is_call_of(x.node(), Fn::strict_cast) && x.dtype() == DType::f32);
    if (!is_lazy || at_least_f32(x.dtype()) != DType::f32 || at_least_f32(x.node()->inputs[0]->dtype) != DType::f32)
      return x;
  }
}

// Also looks behind the views that keep every element at its row-major position.
const ir::Node* elements_of(Value x) {
  for (const ir::Node* node = uncast(x).node();; node = uncast(node->inputs[0]).node()) {
    Axes walked = node->op == Op::view ? node->view().axes : Axes();
    std::erase(walked, -1);
    if (!is_rearrangement(*node) || !std::ranges::is_sorted(walked)) return node;
  }
}

bool is_same_along(Value x, int axis) { return x.dim(axis) == 1 || repeats_along(*uncast(x).node(), x.axis(axis)); }

// Calls `match` with the operands of a commutative function, in both orders.
template <class Match>
bool either_way(Value x, Fn fn, Match match) {
  const ir::Node* node = x.node();
  return is_call_of(node, fn) && (match(node->inputs[0], node->inputs[1]) || match(node->inputs[1], node->inputs[0]));
}

// The product of a vector and a state, or a state with each head repeated.
struct StateRead {
  Value vector, matrix;
};

std::optional<StateRead> read_of(const ir::Node* node, Value state) {
  const auto shows_state = [&](Value x) {
    if (x.rank() < 2 || x.dim(-1) != state.dim(-1) || x.dim(-2) != state.dim(-2)) return false;
    if (elements_of(x) == elements_of(state)) return true;
    const bool has_groups = x.rank() == 4 && state.rank() == 4 && x.dim(1) % state.dim(1) == 0;
    return has_groups && uncast(x).node() == repeat_heads(uncast(state), x.dim(1)).node();
  };
  if (node->op == Op::matmul) {
    const Value left = node->inputs[0], right = node->inputs[1];
    if (left.dim(-2) == 1 && shows_state(right)) return StateRead{left, right};
    if (right.dim(-1) == 1 && shows_state(transpose(uncast(left)))) return StateRead{right, transpose(left)};
  }
  std::optional<StateRead> found;
  if (node->op == Op::reduce && node->reduction() == Reduction::sum && node->reduced_axes() == Axes{node->rank() - 2}) {
    either_way(uncast(node->inputs[0]), Fn::mul, [&](Value matrix, Value vector) {
      if (shows_state(matrix) && is_same_along(vector, -1)) found = {slice(uncast(vector), -1, 0, 1), matrix};
      return found.has_value();
    });
  }
  return found;
}

// One token's operands in `decay * state + key x beta * (value - key . decay * state)`.
class UpdateMatcher {
 public:
  UpdateMatcher(Value state, Value updated) : state_(state) {
    for (const ir::Node* node : reachable({updated.node()})) {
      if (node == state.node() || std::ranges::any_of(node->inputs, [&](Value x) { return reads_state(x); }))
        from_state_.insert(node);
    }
  }

  std::optional<LinearRecurrence> match(Value updated) {
    const bool is_found = either_way(uncast(updated), Fn::add, [&](Value faded, Value added) {
      found_ = {};
      return match_fading(uncast(faded)) && match_outer_product(uncast(added), faded);
    });
    return is_found ? std::optional(found_) : std::nullopt;
  }

 private:
  bool reads_state(Value x) const { return from_state_.contains(x.node()); }

  bool match_fading(Value faded) {
    return faded.node() == state_.node() || either_way(faded, Fn::mul, [&](Value state, Value decay) {
             if (uncast(state).node() != state_.node() || !is_same_along(decay, -1)) return false;
             found_.decay = slice(uncast(decay), -1, 0, 1);
             return true;
           });
  }

  bool match_outer_product(Value added, Value faded) {
    const ir::Node* node = added.node();
    if (node->op == Op::matmul && depth_of(*node) == 1) return match_update(node->inputs[0], node->inputs[1], faded);
    return either_way(added, Fn::mul, [&](Value column, Value row) {
      return is_same_along(column, -1) && is_same_along(row, -2) &&
             match_update(slice(uncast(column), -1, 0, 1), slice(uncast(row), -2, 0, 1), faded);
    });
  }

  bool match_update(Value key, Value update, Value faded) {
    found_.key = key;
    found_.value = update;
    if (!reads_state(elements_of(update))) return true;
    const auto match_error = [&](Value error, Value beta) {
      const ir::Node* difference = elements_of(error);
      if (!is_call_of(difference, Fn::sub) || error.dim(-1) != update.dim(-1) || !is_same_along(beta, -1)) return false;
      const std::optional<StateRead> recall = read_of(elements_of(difference->inputs[1]), faded);
      if (!recall || elements_of(recall->vector) != elements_of(key)) return false;
      found_.value = difference->inputs[0];
      found_.beta = slice(beta, -1, 0, 1);
      return true;
    };
    const Value scaled = elements_of(update);
    return scaled.rank() > 0 && (either_way(scaled, Fn::mul, match_error) ||
                                 match_error(scaled, broadcast(scalar(key.graph(), DType::f32, 1), scaled.shape())));
  }

  Value state_;
  std::unordered_set<const ir::Node*> from_state_;
  LinearRecurrence found_;
};

// Turns formulas of one step into those of all steps, with the steps on a new first axis.
class Vectorizer {
 public:
  explicit Vectorizer(Dim steps) : steps_(std::move(steps)) {}

  // An empty `all` says that the node is not known for all steps.
  void give(Value one, Value all) { known_[one.node()] = all; }

  Value over_steps(Value x) {
    for (const ir::Node* node : reachable({x.node()})) {
      const auto varies = [&](const ir::Node* input) { return known_.contains(input); };
      if (!known_.contains(node) && std::ranges::any_of(node->inputs, varies)) known_[node] = rebuilt(*node);
    }
    return lifted(x.node());
  }

 private:
  Value lifted(const ir::Node* node) const {
    const auto found = known_.find(node);
    return found != known_.end() ? found->second : insert_axis(node, 0, steps_);
  }

  Value rebuilt(ir::Node node) const {
    for (const ir::Node*& input : node.inputs) input = lifted(input).node();
    if (std::ranges::count(node.inputs, nullptr) > 0) return {};
    node.shape.insert(node.shape.begin(), steps_);
    if (auto* view = std::get_if<View>(&node.attributes)) {
      for (int& axis : view->axes) axis += axis < 0 ? 0 : 1;
      view->axes.insert(view->axes.begin(), 0);
      view->steps.insert(view->steps.begin(), 1);
      view->offsets.insert(view->offsets.begin(), 0);
    } else if (auto* reduction = std::get_if<Reduce>(&node.attributes)) {
      for (int& axis : reduction->axes) ++axis;
    } else if (node.op != Op::elementwise && node.op != Op::reshape && node.op != Op::matmul) {
      return {};
    }
    Graph& graph = *node.graph;
    return graph.add(std::move(node));
  }

  Dim steps_;
  std::unordered_map<const ir::Node*, Value> known_;
};

}  // namespace

std::optional<Results> as_linear_attention(const Lowerer::Formula& step, Value state,
                                           const std::vector<Value>& scanned) {
  const auto is_tensor = [](const Item& item) { return item.kind == BundleKind::tensor; };
  if (state.rank() < 2 || !is_float(state.dtype()) || !std::ranges::all_of(step.outputs, is_tensor))
    return std::nullopt;
  const Value updated = step.outputs[0].tensor();
  if (updated.shape() != state.shape() || updated.dtype() != state.dtype()) return std::nullopt;
  const std::optional<LinearRecurrence> token = UpdateMatcher(step.inputs[0], updated).match(updated);
  if (!token) return std::nullopt;

  const Dim& steps = scanned[0].dim(0);
  Vectorizer vectorizer(steps);
  vectorizer.give(step.inputs[0], {});
  for (size_t i = 0; i < scanned.size(); ++i) vectorizer.give(step.inputs[i + 1], scanned[i]);
  bool is_possible = true;
  // From one vector for each of `matrices` to [batch..., steps, size].
  const auto rows_of = [&](Value vector, Value matrices, const Dim& size) {
    const Value all = vector ? vectorizer.over_steps(vector) : Value();
    is_possible &= !vector || all;
    if (!all) return all;
    const Shape shape = joined({{steps}, sub_shape(matrices.shape(), 0, matrices.rank() - 2), {size}});
    return move_axis(reshape(widened(all), shape), 0, -2);
  };
  const LinearRecurrence whole = {
      rows_of(token->key, state, state.dim(-2)), rows_of(token->value, state, state.dim(-1)),
      rows_of(token->decay, state, state.dim(-2)), rows_of(token->beta, state, 1), widened(state)};
  if (!is_possible || !whole.fits() || is_less(kMaxUnrolled, steps)) return std::nullopt;

  Results results = {whole.final_state(state.dtype())};
  for (const Item& output : std::span(step.outputs).subspan(1)) {
    for (const ir::Node* node : reachable({output.tensor().node()})) {
      const std::optional<StateRead> read = read_of(node, updated);
      if (!read) continue;
      const bool has_groups = read->matrix.size() != state.size();
      const Value query = rows_of(read->vector, has_groups ? read->matrix : state, state.dim(-2));
      if (!query) return std::nullopt;
      LinearRecurrence own = whole;
      for (Value* operand : {&own.key, &own.value, &own.decay, &own.beta, &own.state}) {
        if (has_groups && *operand) *operand = repeat_heads(*operand, read->matrix.dim(1));
      }
      vectorizer.give(node,
                      reshape(cast(move_axis(own.attend(query), -2, 0), node->dtype), joined({{steps}, node->shape})));
    }
    const Value all = vectorizer.over_steps(output.tensor());
    if (!all) return std::nullopt;
    results.emplace_back(all);
  }
  return results;
}

}  // namespace weft::ops
