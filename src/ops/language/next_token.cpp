// What generation adds to a decoder. runtime/generation/text_model.cpp writes these nodes.
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

// The last position of each row of `x`, seen as [batch, tokens, features]. It is taken before the product that ends a
// decoder, whose other results then go unused.
Value last_position(Value x, const Dim& batch, const Dim& tokens, int steps_left) {
  const ir::Node& node = *x.node();
  const Shape shape = {batch, 1, x.dim(-1)};
  const auto of_input = [&](size_t i) { return last_position(node.inputs[i], batch, tokens, steps_left - 1); };
  if (steps_left > 0 && node.op == Op::elementwise) {
    ir::Node narrowed{.op = node.op, .dtype = node.dtype, .shape = shape, .attributes = node.attributes};
    for (size_t i = 0; i < node.inputs.size(); ++i) narrowed.inputs.push_back(of_input(i).node());
    return x.graph().add(std::move(narrowed));
  }
  if (steps_left > 0 && node.op == Op::reshape && node.inputs[0]->rank() > 0 && node.inputs[0]->dim(-1) == x.dim(-1))
    return of_input(0);
  if (steps_left > 0 && node.op == Op::matmul) {
    const Value weights = node.inputs[1];
    if (weights.rank() == 2) return matmul(of_input(0), weights);
    if (weights.rank() == 3 && (weights.dim(0) == 1 || repeats_along(*weights.node(), 0)))
      return matmul(of_input(0), pick(weights, 0, 0));
  }
  return slice(reshape(x, {batch, tokens, x.dim(-1)}), 1, tokens - 1, 1);
}

Value last_logits(Node& n) {
  constexpr int kMostSteps = 8;
  const Value logits = input_of_rank_at_least(n, 0, 2);
  return logits.rank() == 3 ? last_position(logits, logits.dim(0), logits.dim(1), kMostSteps) : logits;
}

// Lowers the scores of the tokens in `history`, as CTRL does.
Value penalized(Value scores, Value history, Value penalty) {
  Graph& graph = scores.graph();
  const Value seen = scatter(zeros(graph, DType::i32, scores.shape()), {positions(graph, scores.dim(0), 0, 2), history},
                             scalar(graph, DType::i32, 1), Reduction::replace);
  return select(equal(seen, 0), scores, select(scores < 0, scores * penalty, scores / penalty));
}

// The largest of some scores, each plus its own Gumbel noise, is a draw from their softmax. No running sum is needed.
Value gumbel_noise(Value ids, Value keys) {
  const Value bits = scramble(scramble(cast(ids, DType::u32) + keys) ^ keys);
  // The winners come from near 0, where this spelling keeps its precision.
  return -log(-log1p((cast(bits >> 9, DType::f32) + 0.5) * -0x1p-23));
}

// Which of the scores, in descending order, top-k and then top-p keep.
Value is_kept(Value sorted, Value top_k, Value top_p) {
  const Value place = positions(sorted.graph(), sorted.dim(1), 1, 2);
  const Value is_in_top_k = cast(place, DType::f32) < top_k;
  const Value weights = select(is_in_top_k, exp(sorted - slice(sorted, 1, 0, 1)), 0);
  const Value sums = scan(weights, 1, Reduction::sum), total = slice(sums, 1, sorted.dim(1) - 1, 1);
  return equal(place, 0) | (is_in_top_k & ((top_p >= 1) | (sums - weights < top_p * total)));
}

// Inputs: logits; the temperature, top-k, top-p and repetition penalty; a random key for each row; and, for a penalty,
// each row's tokens so far. Outputs: the tokens, and the longer history.
Results sample(Node& n) {
  n.ignore_inputs({1, 2});
  const Value logits = input_of_rank_at_least(n, 0, 2);
  const auto setting = [&](int64_t index) { return pick(input_of_rank(n, 1, 1), 0, index); };
  const auto noise = [&](Value ids) { return gumbel_noise(ids, unsqueeze(input_of_rank(n, 2, 1), 1)); };
  const auto best = [](Value scores) { return arg_extreme(scores, 1, Reduction::max); };
  Value scores = reshape(cast(logits, DType::f32), {logits.dim(0), logits.dim(-1)});
  if (n.has_input(3)) scores = penalized(scores, input_of_rank(n, 3, 2), setting(3));

  const std::string mode = choice_attr(n, "mode", {"greedy", "whole", "filtered"});
  Value token;
  if (mode == "greedy") {
    token = best(scores);
  } else if (mode == "whole") {
    token = best(scores / setting(0) + noise(positions(n.graph(), scores.dim(1), 1, 2)));
  } else {
    const Value order = argsort_descending(scores, 1), sorted = take_along(scores, 1, order) / setting(0);
    token = take_along(order, 1, best(select(is_kept(sorted, setting(1), setting(2)), sorted + noise(order), -3e38)));
  }
  Results results = {cast(token, n.type_attr("to"))};
  if (n.has_input(3)) results.emplace_back(concat({n.input(3), token}, 1));
  return results;
}

constexpr Operator kOperators[] = {{"LastLogits", 1, last_logits, kOwnDomain}, {"Sample", 1, sample, kOwnDomain}};

}  // namespace

Family next_token_operators() { return kOperators; }

}  // namespace weft::ops
