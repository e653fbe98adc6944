// GroupQueryAttention of com.microsoft, and the layouts of its caches.
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/heads.h"
#include "ops/quantized.h"

namespace weft::ops {
namespace {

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
    if (batch != 1) n.check_range(n.input(5), 0, total - 1, "entry of seqlens_k");
    return {total, true, as_index(n.graph(), held), {}};
  }
  n.check_range(n.input(5), is_equal(total, fresh) ? 0 : larger(fresh - 1, 0), larger(total, held) - 1,
                "entry of seqlens_k");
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
  n.check_range(position, 0, smaller(n.input(7).dim(0), n.input(8).dim(0)) - 1, "position", "use a shorter sequence");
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

constexpr Operator kOperators[] = {{"GroupQueryAttention", 1, group_query_attention, kMicrosoft}};

}  // namespace

Family grouped_attention_operators() { return kOperators; }

}  // namespace weft::ops
