// The layers of hybrid language models that carry a state of fixed size in place of a cache.
#include "ir/linear_attention.h"

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/language/heads.h"
#include "ops/unrolling.h"

namespace weft::ops {
namespace {

constexpr int64_t kChunkLength = 64;
// Up to here one kernel takes the tokens in turn. Beyond it, chunks keep more of the GPU busy.
constexpr int64_t kLongestRecurrence = 4096;
// A log decay that leaves nothing of the state. Lower ones would spoil the differences of a chunk's running sums.
constexpr double kResetLogDecay = -40;

// Within a chunk of tokens all the work is matrix products. Only the state passes from one chunk to the next.
class Chunks {
 public:
  // The count is a power of two, so that few plans serve all lengths.
  explicit Chunks(const Dim& tokens) : tokens_(tokens), length_(is_equal(tokens, 1) ? 1 : kChunkLength) {
    while (is_less(count_ * length_, tokens)) count_ = unrolled_count("chunks of tokens", 2 * count_);
  }

  int64_t count() const { return count_; }

  // From [batch, heads, tokens, size] to [chunks * batch, heads, length, size]. The padding leaves the state alone.
  Value split(Value x) const {
    const Value padded = pad_axis(x, 2, 0, count_ * length_ - tokens_, 0);
    return merge_axes(move_axis(split_axis(padded, 2, {count_, length_}), 2, 0), 0, 2);
  }

  Value merge(Value x) const { return slice(merge_axes(move_axis(apart(x), 0, 2), 2, 2), 2, 0, tokens_); }
  Value at(Value x, int64_t chunk) const { return pick(apart(x), 0, chunk); }

 private:
  Value apart(Value x) const { return split_axis(x, 0, {count_, x.dim(0) / count_}); }

  Dim tokens_;
  int64_t length_, count_ = 1;
};

// A product that sums over a chunk's tokens. For one token it is elementwise, and fuses.
Value over_tokens(Value a, Value b) { return a.dim(-1) == 1 ? a * b : matmul(a, b); }

// Entry [t, s] is the decay from token s to token t. It is zero where s is later than t.
Value fading(Value log_decay) {
  Graph& graph = log_decay.graph();
  const Value is_earlier = positions(graph, log_decay.dim(2), 3, 5) <= positions(graph, log_decay.dim(2), 2, 5);
  return exp(select(is_earlier, unsqueeze(log_decay, 3) - unsqueeze(log_decay, 2), kMaskedScore));
}

// Entry [t, s] is a[t] . b[s], faded from token s to token t.
Value faded_products(Value a, Value b, Value log_decay) {
  const Value fade = fading(log_decay);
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

// All are [batch, heads, tokens, size] and widened, but the state is [batch, heads, key size, value size]. A rule that
// has no decay or beta leaves it empty, and so does a state of zeros.
struct LinearInputs {
  Value query, key, value, log_decay, beta, state;
};

struct LinearOutputs {
  Value y, state;
  Value trajectory;  // On request, [batch, heads, tokens, key size, value size].
};

LinearOutputs attend_by_chunks(Node& n, const LinearInputs& given, bool wants_trajectory) {
  const Chunks chunks(given.query.dim(2));
  const Dim& heads = given.value.dim(1);
  const Value query = chunks.split(given.query), value = chunks.split(given.value);
  const Value key = repeat_heads(chunks.split(given.key), heads);
  const Value log_decay = given.log_decay ? scan(chunks.split(max(given.log_decay, kResetLogDecay)), 2, Reduction::sum)
                                          : zeros(n.graph(), key.dtype(), slice(key, 3, 0, 1).shape());
  const Value decay = exp(log_decay), whole_log_decay = slice(log_decay, 2, key.dim(2) - 1, 1);

  // A chunk's updates are `offered` less `recall` times the state that it starts from.
  Value offered = value, recall;
  if (given.beta) {
    const Value beta = chunks.split(given.beta);
    const Value solver = invert_unit_triangle(beta * faded_products(key, key, log_decay));
    offered = over_tokens(solver, beta * value);
    recall = over_tokens(solver, beta * decay * key);
  }

  Value state = given.state;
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
  if (!wants_trajectory) return {chunks.merge(y), state, {}};
  const Value added = matmul(transpose(fading(log_decay) * unsqueeze(key, 2)), unsqueeze(concat(updates, 0), 2));
  return {chunks.merge(y), state, chunks.merge(unsqueeze(decay, 4) * unsqueeze(concat(states, 0), 2) + added)};
}

// Each token fades the state, then adds its key times an update. Under the delta rules the update is a share, beta, of
// how its value differs from what the state holds for that key.
LinearOutputs attend_linearly(Node& n, LinearInputs given, DType state_type, bool wants_trajectory) {
  n.ignore_attr("chunk_size");
  const Dim& heads = given.value.dim(1);
  const Shape state_shape = {given.query.dim(0), heads, given.key.dim(3), given.value.dim(3)};
  if (!given.state) given.state = zeros(n.graph(), given.key.dtype(), state_shape);
  check_shape("past_state", given.state, state_shape);

  // No float32 is as small as the exponential of this.
  const Value decay = given.log_decay ? exp(max(given.log_decay, -200)) : Value();
  const auto for_heads = [&](const Dim& count) {
    const auto repeated = [&](Value x) { return x ? repeat_heads(x, count) : x; };
    return LinearRecurrence{repeated(given.key), repeated(given.value), repeated(decay), repeated(given.beta),
                            repeated(given.state)};
  };
  const LinearRecurrence own = for_heads(heads);
  if (wants_trajectory || !own.fits() || at_least_f32(state_type) != DType::f32 ||
      is_less(kLongestRecurrence, given.value.dim(2))) {
    LinearOutputs outputs = attend_by_chunks(n, given, wants_trajectory);
    outputs.state = cast(outputs.state, state_type);
    return outputs;
  }
  const Dim query_heads = larger(given.query.dim(1), heads);
  const Value query = repeat_heads(given.query, query_heads) * score_scale(n, given.query);
  return {for_heads(query_heads).attend(query), own.final_state(state_type), {}};
}

struct UpdateRule {
  explicit UpdateRule(Node& n) {
    const std::string rule = choice_attr(n, "update_rule", {"gated_delta", "gated", "delta", "linear"});
    decays = rule.starts_with("gated");
    corrects = rule.ends_with("delta");
    n.ignore_inputs({4, 5});  // The decay and beta, under rules without them.
  }

  bool decays, corrects;
};

Results linear_attention(Node& n) {
  if (n.int_attr("state_window", 0) != 0) unsupported("state_window is not implemented; export the model without it");
  const UpdateRule rule(n);
  const int64_t shared = positive_attr(n, "kv_num_heads");
  const int64_t heads = n.int_attr("v_num_heads", 0) != 0 ? positive_attr(n, "v_num_heads") : shared;
  const auto apart = [&](size_t index, const Dim& count) { return split_heads(widened(n.input(index)), count); };
  const Value query = apart(0, positive_attr(n, "q_num_heads"));
  const LinearInputs inputs = {query,
                               apart(1, n.input(1).dim(-1) / larger(query.dim(3), 1)),
                               apart(2, heads),
                               rule.decays ? apart(4, heads) : Value(),
                               rule.corrects ? apart(5, n.input(5).dim(-1)) : Value(),
                               n.has_input(3) ? widened(n.input(3)) : Value()};
  const DType state_type = n.input(n.has_input(3) ? 3 : 0).dtype();
  const auto [y, state, trajectory] = attend_linearly(n, inputs, state_type, n.wants_output(2));
  Results results = {cast(merge_heads(y), n.input(0).dtype()), state};
  if (trajectory) results.emplace_back(cast(move_axis(trajectory, 2, 1), state_type));
  return results;
}

// GatedDeltaNet's log decay, from a projection that is [batch, heads, tokens, 1 or key size].
Value delta_net_decay(Node& n, Value raw) {
  const std::string gate = choice_attr(n, "gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
  if (gate == "none") return raw;
  const auto per_head = [&](size_t index) {
    return reshape(widened(n.input(index)), {raw.dim(1), 1, n.input(index).size() / larger(raw.dim(1), 1)});
  };
  const Value rate = exp(per_head(7)), x = raw + per_head(8);
  return gate == "softplus" || gate == "qwen" ? -rate * softplus(x)
                                              : n.float_attr("gate_lower_bound", -5) * sigmoid(rate * x);
}

// Its tensors start with [batch, tokens] or with their product, and its state is transposed.
Results gated_delta_net(Node& n) {
  if (n.has_input(3) || n.int_attr("state_update_capacity", 0) != 0)
    unsupported("cu_seqlens and state_update_capacity are not implemented; export the model for plain batches");
  const UpdateRule rule(n);
  n.ignore_attr("gate_lower_bound");
  n.ignore_inputs({7, 8, 10});  // Parameters of a gate activation, and a switch for the state updates.
  const Value first = input_of_rank_at_least(n, 0, 2);
  const bool is_packed = !n.has_input(1), has_batch = first.rank() == (is_packed ? 3 : 4);
  const Value state = n.has_input(6) || is_packed || !has_batch ? transpose(widened(input_of_rank(n, 6, 4))) : Value();
  const Shape leading = sub_shape(first.shape(), 0, has_batch ? 2 : 1);
  const Shape tokens = has_batch ? leading : Shape{state.dim(0), first.dim(0) / larger(state.dim(0), 1)};
  const auto by_token = [&](size_t index) {
    const Value x = input_of_rank_at_least(n, index, has_batch ? 3 : 2);
    return reshape(widened(x), joined({tokens, {product(sub_shape(x.shape(), has_batch ? 2 : 1, x.rank()))}}));
  };

  const Dim heads = is_packed ? state.dim(1) : n.input(2).dim(-2), key_size = is_packed ? state.dim(2) : first.dim(-1);
  std::vector<Value> qkv;
  if (is_packed) {
    const Dim values = heads * state.dim(3), keys = (first.dim(-1) - values) / 2;
    qkv = cut(by_token(0), 2, {keys, keys, values});
  } else {
    qkv = {by_token(0), by_token(1), by_token(2)};
  }
  const auto with_key_size = [&](Value x) {
    x = split_heads(x, x.dim(2) / larger(key_size, 1));
    return n.flag_attr("qk_l2_norm") ? x / sqrt(reduce_sum(x * x, {3}) + 1e-12) : x;
  };
  LinearInputs inputs = {with_key_size(qkv[0]), with_key_size(qkv[1]), split_heads(qkv[2], heads), {}, {}, state};
  n.ignore_attr("gate_activation");
  if (rule.decays) inputs.log_decay = delta_net_decay(n, split_heads(by_token(4), heads));
  if (rule.corrects) inputs.beta = split_heads(by_token(5), heads);
  if (choice_attr(n, "beta_activation", {"none", "sigmoid"}) == "sigmoid" && inputs.beta)
    inputs.beta = sigmoid(inputs.beta);
  const LinearOutputs result = attend_linearly(n, inputs, inputs.key.dtype(), false);
  const Value y = move_axis(cast(result.y, first.dtype()), 1, 2);
  return {has_batch ? y : merge_axes(y, 0, 2), transpose(result.state)};
}

Results linear_attention_gate(Node& n) {
  const DType type = n.input(0).dtype();
  const Value decay = cast(n.input(2) * softplus(plus_input(n, 1, widened(n.input(0)))), type);
  return n.has_input(3) ? Results{decay, cast(sigmoid(widened(n.input(3))), type)} : Results{decay};
}

Results causal_conv(Node& n) {
  if (n.int_attr("ndim", 1) != 1 || n.int_attr("state_window", 0) != 0)
    unsupported("only one axis without state_window is implemented; export the layer as a Conv");
  const bool channels_last = n.flag_attr("channels_last");
  const auto swap_layout = [&](Value x) { return channels_last ? transpose(x) : x; };
  const Value x = swap_layout(input_of_rank(n, 0, 3)), w = input_of_rank(n, 1, 3);
  check_shape("the weight", w, {x.dim(1), 1, w.dim(2)});
  const int64_t dilation = positive_attr(n, "dilation", 1);
  const Dim memory = (w.dim(2) - 1) * dilation;
  const Value past = n.has_input(3) ? swap_layout(input_of_rank(n, 3, 3)) : Value();
  if (past) check_shape("past_state", past, {x.dim(0), x.dim(1), memory});
  const Value history = past ? concat({past, x}, 2) : pad_axis(x, 2, memory, 0, 0);
  Value y = is_equal(x.dim(2), 0) ? x : conv(history, w, {{1}, {dilation}, {0}, {0}});
  if (n.has_input(2)) y = y + reshape(n.input(2), {x.dim(1), 1});
  const bool is_linear = choice_attr(n, "activation", {"none", "silu", "swish"}) == "none";
  return {swap_layout(is_linear ? y : silu(y)), swap_layout(slice(history, 2, x.dim(2), memory))};
}

constexpr Operator kOperators[] = {
    {"CausalConvWithState", 27, causal_conv},
    {"CausalConvWithState", 1, causal_conv, kMicrosoft},
    {"GatedDeltaNet", 1, gated_delta_net, kMicrosoft},
    {"LinearAttention", 27, linear_attention},
    {"LinearAttention", 1, linear_attention, kMicrosoft},
    {"LinearAttentionGate", 1, linear_attention_gate, kMicrosoft},
};

}  // namespace

Family linear_attention_operators() { return kOperators; }

}  // namespace weft::ops
