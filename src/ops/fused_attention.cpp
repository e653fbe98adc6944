#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/heads.h"
#include "ops/quantized.h"

namespace weft::ops {
namespace {

// The attention operators of com.microsoft.

// A padding mask holds each row's length, its ends and then its starts, or a flag for each key or score.
Value unpadded(Value mask, Value scores) {
  mask = as_int32(mask);
  if (mask.rank() == 2) return unsqueeze(unsqueeze(mask, 1), 1) > 0;
  if (mask.rank() == 3) return unsqueeze(mask, 1) > 0;
  const Dim& batch = scores.dim(0);
  const auto bound = [&](const Dim& first) { return placed(slice(mask, 0, first, batch), 0, 4); };
  if (mask.rank() != 1) unsupported("a padding mask of rank {} is not implemented; use rank 1 to 3", mask.rank());
  const Value before_end = key_position(scores) < bound(0);
  return is_equal(mask.dim(0), 2 * batch) ? before_end & (key_position(scores) >= bound(batch)) : before_end;
}

// The scores of Attention and MultiHeadAttention, where input 5 is a bias.
Value masked_scores(Node& n, Value query, Value key, size_t padding, const Dim& past) {
  const Value products = attention_scores(n, query, key);
  Value scores = plus_input(n, 5, products);
  const float penalty = n.float_attr("mask_filter_value", -10000);
  if (n.has_input(padding)) scores = select(unpadded(n.input(padding), scores), scores, scores + penalty);
  check_shape("the scores with their mask and bias", scores, products.shape());
  if (!n.flag_attr("unidirectional")) return scores;
  return select(key_position(scores) <= query_position(scores, as_index(n.graph(), past)), scores, kMaskedScore);
}

// Attention with its own projection of the query, key and value.
Results projected_attention(Node& n) {
  if (n.flag_attr("do_rotary") || n.flag_attr("past_present_share_buffer")) {
    unsupported("do_rotary and past_present_share_buffer are not implemented; export with GroupQueryAttention");
  }
  n.ignore_attr("rotary_embedding_dim");
  const Value projected = plus_input(n, 2, matmul(input_of_rank(n, 0, 3), input_of_rank(n, 1, 2)));
  const std::vector<int64_t> given = n.ints_attr("qkv_hidden_sizes");
  const Shape widths = given.empty() ? Shape(3, projected.dim(2) / 3) : Shape(given.begin(), given.end());
  check_count("qkv_hidden_sizes", widths.size(), 3);
  std::vector<Value> qkv = cut(projected, 2, widths);
  for (Value& part : qkv) part = split_heads(part, positive_attr(n, "num_heads"));
  if (n.has_input(4)) {
    for (const int i : {1, 2}) qkv[i] = concat({pick(input_of_rank(n, 4, 5), 0, i - 1), qkv[i]}, 2);
  }
  const Value scores = masked_scores(n, qkv[0], qkv[1], 3, qkv[1].dim(2) - qkv[0].dim(2));
  const Value y = merge_heads(mix_values(softmax(scores, {3}), qkv[2]));
  return n.wants_output(1) ? Results{y, stack({qkv[1], qkv[2]}, 0)} : Results{y};
}

// The query, key and value with their heads apart, from any of their packings, and with their bias.
std::vector<Value> unpack_heads(Node& n) {
  const int64_t heads = positive_attr(n, "num_heads");
  std::vector<Value> qkv;
  for (size_t index = 0; qkv.size() < 3; ++index) {
    const Value x = n.input(index);
    if (x.rank() != 5) qkv.push_back(x.rank() == 4 ? x : split_heads(x, heads));
    for (int part = 0; x.rank() == 5 && qkv.size() < 3; ++part) qkv.push_back(move_axis(pick(x, 3, part), 2, 1));
  }
  if (!n.has_input(3)) return qkv;
  const std::vector<Value> biases =
      cut(input_of_rank(n, 3, 1), 0, {heads * qkv[0].dim(3), heads * qkv[1].dim(3), heads * qkv[2].dim(3)});
  // A key and value that arrive with their heads apart come from a cache, and already hold their bias.
  const size_t biased = n.has_input(1) && n.input(1).rank() == 4 ? 1 : 3;
  for (size_t i = 0; i < biased; ++i) qkv[i] = qkv[i] + reshape(biases[i], {heads, 1, qkv[i].dim(3)});
  return qkv;
}

// Caches of a fixed capacity, whose first `held` entries count. In a beam search, each of those may be another beam's.
Results attention_in_fixed_caches(Node& n, const std::vector<Value>& qkv) {
  const Dim held = n.dim_of(n.input(8));
  std::vector<Value> visible, present;
  for (const size_t i : {1, 2}) {
    const Value past = input_of_rank(n, 5 + i, 4);
    const Dim spare = past.dim(2) - held - qkv[i].dim(2);
    if (is_less(held, 0) || is_less(spare, 0))
      invalid("{} earlier and {} new tokens do not fit a cache of {}", held.hint(), qkv[i].dim(2).hint(),
              past.dim(2).hint());
    Value earlier = slice(past, 2, 0, held);
    present.push_back(concat({earlier, qkv[i], slice(past, 2, past.dim(2) - spare, spare)}, 2));
    if (n.has_input(9)) {
      const Value beams = as_int32(input_of_rank(n, 9, 3));
      check_count("the rows of cache_indirection", (beams.dim(0) * beams.dim(1)).hint(), past.dim(0).hint());
      const Value rows = beams + positions(n.graph(), beams.dim(0), 0, 3) * as_index(n.graph(), beams.dim(1));
      const Value sources = reshape(slice(rows, 2, 0, smaller(held, beams.dim(2))), {past.dim(0), 1, held, 1});
      earlier = take_along(earlier, 0, broadcast(sources, earlier.shape()));
    }
    visible.push_back(concat({earlier, qkv[i]}, 2));
  }
  const Value scores = masked_scores(n, qkv[0], visible[0], 4, held);
  return {merge_heads(mix_values(softmax(scores, {3}), visible[1])), present[0], present[1],
          cast(scores, qkv[0].dtype())};
}

Results multi_head_attention(Node& n) {
  const std::vector<Value> qkv = unpack_heads(n);
  if (n.has_input(6) && n.has_input(8)) return attention_in_fixed_caches(n, qkv);
  const Value key = after_past(n, 6, qkv[1]), value = after_past(n, 7, qkv[2]);
  const Value scores = masked_scores(n, qkv[0], key, 4, key.dim(2) - qkv[1].dim(2));
  return {merge_heads(mix_values(softmax(scores, {3}), value)), key, value, cast(scores, key.dtype())};
}

// Where the new tokens of GroupQueryAttention go in its caches.
struct CacheLayout {
  Dim capacity;
  bool appends;  // Whether every row of the past is full, so that the present is the past and the new tokens.
  Value past;    // How many earlier tokens each row has; it broadcasts over the scores.
  Value last;    // The position of each row's last real token.
};

CacheLayout cache_layout(Node& n, Value query) {
  const Dim& batch = query.dim(0);
  const Dim& fresh = query.dim(2);
  const Dim total = n.dim_of(n.input(6));
  const Dim held = n.has_input(3) ? input_of_rank(n, 3, 4).dim(2) : 0;
  const Value last = reshape(as_int32(n.input(5)), {batch, 1, 1, 1});
  if (is_equal(total, held + fresh) && is_equal(n.dim_of(reduce_min(flattened(n.input(5)), {0})) + 1, total)) {
    return {total, true, as_index(n.graph(), held), {}};
  }
  // The rows of a first prompt start at zero, and are padded at the end.
  const Value past = is_equal(total, fresh) ? as_index(n.graph(), 0) : max(last + as_index(n.graph(), 1 - fresh), 0);
  return {larger(total, held), false, past, last};
}

Value extended_cache(Node& n, size_t index, Value fresh, const CacheLayout& cache) {
  if (cache.appends) return after_past(n, index, fresh);
  const Shape shape = {fresh.dim(0), fresh.dim(1), cache.capacity, fresh.dim(3)};
  const Value offset = broadcast(positions(n.graph(), cache.capacity, 2, 4) - cache.past, shape);
  const Value recent = select(offset < as_index(n.graph(), fresh.dim(2)), take_along(fresh, 2, offset), 0);
  if (!n.has_input(index)) return recent;
  const Value past = input_of_rank(n, index, 4);
  return select(offset < 0, broadcast(pad_axis(past, 2, 0, cache.capacity - past.dim(2), 0), shape), recent);
}

struct Extended {
  Value stored, values;
};

// Input `index` is the past. It may hold bytes, with a scale for all of them or one for each head and channel.
Extended extend(Node& n, size_t index, const char* quantization, Value fresh, const CacheLayout& cache) {
  if (choice_attr(n, quantization, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) == "NONE") {
    const Value stored = extended_cache(n, index, fresh, cache);
    return {stored, stored};
  }
  if (n.int_attr("kv_cache_bit_width", 8) != 8) unsupported("a 4-bit cache is not implemented; export it with 8 bits");
  const Value given = n.input(index + 9);
  const Value scale = is_equal(given.size(), 1) ? reshape(given, {}) : reshape(given, {fresh.dim(1), 1, fresh.dim(3)});
  const DType type = n.has_input(index) ? n.input(index).dtype() : DType::i8;
  const Value stored = extended_cache(n, index, quantize(fresh, scale, {}, type), cache);
  return {stored, cast(dequantize(stored, scale, {}), fresh.dtype())};
}

// The query, key and value with their heads apart. The query may hold all three.
std::vector<Value> grouped_heads(Node& n) {
  const int64_t heads = positive_attr(n, "num_heads"), shared = positive_attr(n, "kv_num_heads");
  if (!n.has_input(1)) return cut(split_heads(n.input(0), heads + 2 * shared), 1, {heads, shared, shared});
  return {split_heads(n.input(0), heads), split_heads(n.input(1), shared), split_heads(n.input(2), shared)};
}

// Gives a query or key its norm (input `norm`) and its rotation.
Value positioned(Node& n, Value x, size_t norm, const CacheLayout& cache) {
  const float epsilon = n.float_attr("qk_norm_epsilon", 1e-6F);
  const bool interleaved = n.flag_attr("rotary_interleaved");
  if (n.has_input(norm))
    x = cast(rms_normalize(x, {3}, epsilon).values * widened(input_of_rank(n, norm, 1)), x.dtype());
  if (!n.flag_attr("do_rotary")) return x;
  const Value position = n.has_input(9) ? n.input(9) : without_axes(query_position(x, cache.past), {1, 3});
  return rotate(x, take(input_of_rank(n, 7, 2), 0, position), take(input_of_rank(n, 8, 2), 0, position), interleaved);
}

// A sink is one more score, whose weight goes to no value.
Value softmax_with_sink(Value scores, Value sink) {
  const Value shift = max(reduce_max(scores, {3}), sink);
  const Value e = exp(scores - shift);
  return e / (reduce_sum(e, {3}) + exp(sink - shift));
}

Results group_query_attention(Node& n) {
  if (n.flag_attr("sliding_window_cache"))
    unsupported("sliding_window_cache is not implemented; export the model without it");
  n.ignore_attr("kv_cache_bit_width");  // Unless a cache is quantized.
  const std::vector<Value> qkv = grouped_heads(n);
  const CacheLayout cache = cache_layout(n, qkv[0]);
  const Extended key = extend(n, 3, "k_quant_type", positioned(n, qkv[1], 15, cache), cache);
  const Extended value = extend(n, 4, "v_quant_type", qkv[2], cache);

  Value scores = soft_capped(n, attention_scores(n, positioned(n, qkv[0], 14, cache), key.values));
  if (n.has_input(10)) {
    const Value bias = widened(input_of_rank(n, 10, 4));
    scores = scores + broadcast(pad_axis(bias, 3, 0, cache.capacity - bias.dim(3), 0), scores.shape());
  }
  const Value keys = key_position(scores), queries = query_position(scores, cache.past);
  if (n.flag_attr("causal", true)) scores = select(keys <= queries, scores, kMaskedScore);
  if (cache.last) scores = select(keys <= cache.last, scores, kMaskedScore);
  if (const int64_t window = n.int_attr("local_window_size", -1); window > 0 && window < INT32_MAX) {
    scores = select(queries - keys < static_cast<double>(window), scores, kMaskedScore);
  }
  const bool has_sink = n.int_attr("smooth_softmax", 0) == 1 || n.has_input(11);
  const Value sink =
      n.has_input(11) ? reshape(widened(n.input(11)), {scores.dim(1), 1, 1}) : scalar(n.graph(), scores.dtype(), 0);
  const Value weights = has_sink ? softmax_with_sink(scores, sink) : softmax(scores, {3});
  Results results = {merge_heads(mix_values(weights, value.values)), key.stored, value.stored};
  if (const int64_t shown = n.int_attr("qk_output", 0); shown != 0) {
    const Value visible = shown == 1 ? select(scores > kMaskedScore, scores, 0) : weights;
    results.emplace_back(cast(slice(visible, 3, 0, n.dim_of(n.input(6))), qkv[0].dtype()));
  }
  return results;
}

constexpr Operator kOperators[] = {
    {"Attention", 1, projected_attention, kMicrosoft},
    {"GroupQueryAttention", 1, group_query_attention, kMicrosoft},
    {"MultiHeadAttention", 1, multi_head_attention, kMicrosoft},
};

}  // namespace

Family fused_attention_operators() { return kOperators; }

}  // namespace weft::ops
