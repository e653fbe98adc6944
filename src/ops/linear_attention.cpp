// The layers of hybrid language models that carry a state of fixed size in place of a cache.
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/heads.h"
#include "ops/unrolling.h"

namespace weft::ops {
namespace {

constexpr int64_t kChunkLength = 64;

// Within a chunk of tokens all the work is matrix products. Only the state passes from one chunk to the next.
class Chunks {
 public:
  // The count is a power of two, so that few plans serve all lengths.
  explicit Chunks(const Dim& tokens) : tokens_(tokens), length_(is_equal(tokens, 1) ? 1 : kChunkLength) {
    while (is_less(count_ * length_, tokens)) count_ = unrolled_count("chunks of tokens", 2 * count_);
  }

  int64_t count() const { return count_; }

  // From [batch, tokens, heads * size] to [chunks * batch, heads, length, size]. The padding leaves the state alone.
  Value split(Value x, const Dim& heads) const {
    const Value padded = pad_axis(split_heads(widened(x), heads), 2, 0, count_ * length_ - tokens_, 0);
    return merge_axes(move_axis(split_axis(padded, 2, {count_, length_}), 2, 0), 0, 2);
  }

  Value merge(Value x) const { return merge_heads(slice(merge_axes(move_axis(apart(x), 0, 2), 2, 2), 2, 0, tokens_)); }
  Value at(Value x, int64_t chunk) const { return pick(apart(x), 0, chunk); }

 private:
  Value apart(Value x) const { return split_axis(x, 0, {count_, x.dim(0) / count_}); }

  Dim tokens_;
  int64_t length_, count_ = 1;
};

// A product that sums over a chunk's tokens. For one token it is elementwise, and fuses.
Value over_tokens(Value a, Value b) { return a.dim(-1) == 1 ? a * b : matmul(a, b); }

// Entry [t, s] is a[t] . b[s], faded by the decay from token s to token t. It is zero where s is later than t.
Value faded_products(Value a, Value b, Value log_decay) {
  Graph& graph = a.graph();
  const Value is_earlier = positions(graph, a.dim(2), 3, 5) <= positions(graph, a.dim(2), 2, 5);
  const Value fade = exp(select(is_earlier, unsqueeze(log_decay, 3) - unsqueeze(log_decay, 2), kMaskedScore));
  if (log_decay.dim(3) == 1) return matmul(a, transpose(b)) * squeeze(fade, 4);
  return squeeze(reduce_sum(unsqueeze(a, 3) * unsqueeze(b, 2) * fade, {4}), 4);
}

// The inverse of the identity plus what lies below the diagonal of x. Each round doubles the blocks that are solved.
Value invert_unit_triangle(Value x) {
  const Value row = positions(x.graph(), x.dim(2), 0, 2), column = transpose(row);
  Value inverse = cast(equal(row, column), x.dtype());
  for (int block = 1; block < fixed(x.dim(2)); block *= 2) {
    const Value links = select(equal((row / block) ^ (column / block), 1) & (column < row), x, 0);
    inverse = inverse - (block == 1 ? links : matmul(matmul(inverse, links), inverse));
  }
  return inverse;
}

// Each token fades the state, then adds its key times an update. Under the delta rules the update is a share, beta, of
// how its value differs from what the state holds for that key.
Results linear_attention(Node& n) {
  const std::string rule = choice_attr(n, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  if (n.int_attr("state_window", 0) != 0) unsupported("state_window is not implemented; export the model without it");
  n.ignore_attr("chunk_size");
  const Chunks chunks(input_of_rank(n, 0, 3).dim(1));
  const int64_t heads = positive_attr(n, "kv_num_heads");
  const Value query = chunks.split(n.input(0), positive_attr(n, "q_num_heads"));
  const Value key = repeat_heads(chunks.split(n.input(1), n.input(1).dim(-1) / larger(query.dim(3), 1)), heads);
  const Value value = chunks.split(n.input(2), heads);
  const Value log_decay = rule.starts_with("gated") ? scan(chunks.split(n.input(4), heads), 2, Reduction::sum)
                                                    : zeros(n.graph(), key.dtype(), slice(key, 3, 0, 1).shape());
  const Value decay = exp(log_decay), whole_log_decay = slice(log_decay, 2, key.dim(2) - 1, 1);

  // A chunk's updates are `offered` less `recall` times the state that it starts from.
  Value offered = value, recall;
  if (rule.ends_with("delta")) {
    const Value beta = chunks.split(n.input(5), n.input(5).dim(-1));
    const Value solver = invert_unit_triangle(beta * faded_products(key, key, log_decay));
    offered = over_tokens(solver, beta * value);
    recall = over_tokens(solver, beta * decay * key);
  }

  const Shape state_shape = {n.input(0).dim(0), heads, key.dim(3), value.dim(3)};
  Value state = n.has_input(3) ? widened(n.input(3)) : zeros(n.graph(), key.dtype(), state_shape);
  check_shape("past_state", state, state_shape);
  const Value lasting_keys = transpose(key * exp(whole_log_decay - log_decay));
  std::vector<Value> states, updates;
  for (int64_t i = 0; i < chunks.count(); ++i) {
    states.push_back(state);
    updates.push_back(recall ? chunks.at(offered, i) - matmul(chunks.at(recall, i), state) : chunks.at(offered, i));
    state =
        state * transpose(exp(chunks.at(whole_log_decay, i))) + over_tokens(chunks.at(lasting_keys, i), updates.back());
  }

  const auto for_each_head = [&](Value x) { return repeat_heads(x, larger(query.dim(1), heads)); };
  const Value queries = for_each_head(query) * score_scale(n, query);
  const Value y = matmul(queries * for_each_head(decay), for_each_head(concat(states, 0))) +
                  over_tokens(faded_products(queries, for_each_head(key), for_each_head(log_decay)),
                              for_each_head(concat(updates, 0)));
  return {cast(chunks.merge(y), n.input(0).dtype()), cast(state, n.input(n.has_input(3) ? 3 : 0).dtype())};
}

Results linear_attention_gate(Node& n) {
  const DType type = n.input(0).dtype();
  const Value decay = cast(n.input(2) * softplus(plus_input(n, 1, widened(n.input(0)))), type);
  return n.has_input(3) ? Results{decay, cast(sigmoid(widened(n.input(3))), type)} : Results{decay};
}

Results causal_conv(Node& n) {
  if (n.int_attr("ndim", 1) != 1 || n.int_attr("state_window", 0) != 0 || n.flag_attr("channels_last")) {
    unsupported("only [batch, channels, length] without state_window is implemented; export the layer as a Conv");
  }
  const Value x = input_of_rank(n, 0, 3), w = input_of_rank(n, 1, 3);
  check_shape("the weight", w, {x.dim(1), 1, w.dim(2)});
  const int64_t dilation = positive_attr(n, "dilation", 1);
  const Dim memory = (w.dim(2) - 1) * dilation;
  if (n.has_input(3)) check_shape("past_state", n.input(3), {x.dim(0), x.dim(1), memory});
  const Value history = n.has_input(3) ? after_past(n, 3, x) : pad_axis(x, 2, memory, 0, 0);
  Value y = conv(history, w, {{1}, {dilation}, {0}, {0}});
  if (n.has_input(2)) y = y + reshape(n.input(2), {x.dim(1), 1});
  const bool is_linear = choice_attr(n, "activation", {"none", "silu", "swish"}) == "none";
  return {is_linear ? y : silu(y), slice(history, 2, x.dim(2), memory)};
}

constexpr Operator kOperators[] = {
    {"CausalConvWithState", 27, causal_conv},
    {"CausalConvWithState", 1, causal_conv, kMicrosoft},
    {"LinearAttention", 27, linear_attention},
    {"LinearAttention", 1, linear_attention, kMicrosoft},
    {"LinearAttentionGate", 1, linear_attention_gate, kMicrosoft},
};

}  // namespace

Family linear_attention_operators() { return kOperators; }

}  // namespace weft::ops
