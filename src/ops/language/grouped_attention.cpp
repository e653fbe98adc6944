// GroupQueryAttention of com.microsoft, and the layouts of its caches.
#include "ir/splice.h"
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/language/heads.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

// Where the new tokens of GroupQueryAttention go in its caches. The values broadcast over the scores.
struct CacheLayout {
  Dim capacity;        // Of the present.
  Dim length;          // Of its part that any row has filled.
  bool appends;        // Whether the present is all of the past and the new tokens.
  Value past;          // How many earlier tokens each row has.
  Value last{};        // The position of each row's last real token, unless all rows are full.
  Value ends{};        // Where each row's new tokens end, unless all end at the length.
  int64_t window = 0;  // If the cache holds only the latest tokens, the fewest that it keeps.
};

// For a cache of fixed size, and for rows that differ in length. The host learns how far they reach.
CacheLayout partly_filled(Node& n, const Dim& capacity, const Dim& held, const Dim& fresh, Value last, Value count) {
  const Value given = n.on_host(concat({last, broadcast(count, last.shape())}, 1));
  count = clamp(slice(given, 1, 1, 1), 0, as_index(n.graph(), fresh));
  const Value past = max(slice(given, 1, 0, 1) + 1 - count, 0), ends = past + count;
  const Value reach = flattened(clamp(ends, 1, as_index(n.graph(), capacity)));
  const Dim length = n.dim_of(reduce_max(reach, {0}));
  if (!n.has_input(16) && is_equal(n.dim_of(reduce_min(reach, {0})), length) && is_at_most(fresh, length) &&
      is_at_most(length - fresh, held))
    return {capacity, length, false, as_index(n.graph(), length - fresh)};
  return {capacity, length, false, past, last, ends};
}

CacheLayout cache_layout(Node& n, Value query, Value key) {
  const Dim& batch = query.dim(0);
  const Dim& fresh = query.dim(2);
  const Dim total = n.dim_of(n.input(6));
  const Dim held = n.has_input(3) ? input_of_rank(n, 3, 4).dim(2) : 0;
  const Value last = reshape(as_int32(n.input(5)), {batch, 1, 1, 1});
  const auto rows_are_full = [&] { return is_equal(n.dim_of(reduce_min(flattened(n.input(5)), {0}) + 1), total); };
  const bool slides = n.flag_attr("sliding_window_cache"), is_padded = n.has_input(16);
  // A layer without keys of its own reads another's present, which already holds the new tokens.
  const bool shares = !is_equal(key.dim(2), fresh);
  if (shares && (!is_equal(key.dim(2), 0) || !n.has_input(3) || slides || is_padded))
    unsupported(
        "the key must be as long as the query, or empty beside a whole past; export the layer with its own key");
  if (!slides && !is_padded && is_equal(total, held + key.dim(2)) && rows_are_full()) {
    if (batch != 1) n.check_range(n.input(5), 0, total - 1, "entry of seqlens_k");
    return {total, total, true, as_index(n.graph(), total - fresh)};
  }
  n.check_range(n.input(5), is_padded || is_equal(total, fresh) ? 0 : larger(fresh - 1, 0), larger(total, held) - 1,
                "entry of seqlens_k");
  if (is_padded) n.check_range(n.input(16), 0, fresh, "entry of query_seqlens");

  const Value count = is_padded ? reshape(as_int32(n.input(16)), last.shape()) : as_index(n.graph(), fresh);
  // The rows of a first prompt start at zero, and are padded at the end.
  const bool is_first = !is_padded && is_equal(total, fresh);
  const Value past = is_first ? as_index(n.graph(), 0) : max(last + 1 - count, 0);
  if (!slides) {
    const Dim capacity = larger(total, held);
    if (shares || is_first || is_equal(query.size(), 0))
      return {capacity, is_first && !shares ? fresh : capacity, false, past, last};
    return partly_filled(n, capacity, held, fresh, last, count);
  }
  const int64_t window = positive_attr(n, "local_window_size");
  if (is_less(held, window)) invalid("a cache of {} tokens cannot hold a window of {}", held.hint(), window);
  return {held, held, false, past, last, {}, window};
}

// The filled part of the present.
Value extended_cache(Node& n, size_t index, Value fresh, const CacheLayout& cache) {
  if (cache.appends) return after_past(n, index, fresh);
  const auto earlier = [&](const Dim& length) {
    const Shape shape = {fresh.dim(0), fresh.dim(1), length, fresh.dim(3)};
    if (!n.has_input(index)) return zeros(n.graph(), fresh.dtype(), shape);
    const Value past = input_of_rank(n, index, 4);
    check_shape("the past", past, {shape[0], shape[1], past.dim(2), shape[3]});
    return is_at_most(length, past.dim(2)) ? slice(past, 2, 0, length) : pad_axis(past, 2, 0, length - past.dim(2), 0);
  };
  if (cache.ends) return Splice::build(earlier(cache.length), fresh, cache.past, cache.ends);
  if (cache.last && is_equal(fresh.dim(2), 0))
    return select(positions(n.graph(), cache.length, 2, 4) <= cache.last, earlier(cache.length), 0);
  return concat({earlier(cache.length - fresh.dim(2)), fresh}, 2);
}

// The position of a sliding cache's first entry after so many tokens. When full, it drops all but the window at once.
Value first_kept(Value tokens, const CacheLayout& cache) {
  const Value step = as_index(tokens.graph(), cache.capacity - cache.window + 1);
  return (max(tokens - as_index(tokens.graph(), cache.capacity), 0) + step - 1) / step * step;
}

// The position of each key on `axis`. With a sliding cache, the keys are its entries and then the new tokens.
Value key_positions(const Dim& count, int axis, const CacheLayout& cache) {
  const Value entry = positions(cache.past.graph(), count, axis, 4);
  if (cache.window == 0) return entry;
  const Value capacity = as_index(entry.graph(), cache.capacity), kept = first_kept(cache.past, cache) + entry;
  return select(entry < capacity, select(kept < cache.past, kept, INT32_MAX), cache.past + entry - capacity);
}

// What the queries read, and the present cache.
std::pair<Value, Value> read_and_stored(Node& n, size_t index, Value fresh, const CacheLayout& cache) {
  if (cache.window == 0) {
    const Value filled = extended_cache(n, index, fresh, cache);
    return {filled, pad_axis(filled, 2, 0, cache.capacity - cache.length, 0)};
  }
  const Value all = after_past(n, index, fresh);
  const Value position = first_kept(cache.last + 1, cache) + positions(n.graph(), cache.capacity, 2, 4);
  const Value entry = select(position < cache.past, position - first_kept(cache.past, cache),
                             position - cache.past + as_index(n.graph(), cache.capacity));
  return {select(key_positions(all.dim(2), 2, cache) <= cache.last, all, 0),
          select(position <= cache.last, take_along(all, 2, broadcast(entry, n.input(index).shape())), 0)};
}

struct Extended {
  Value stored, values;
};

// Input `index` is the past. It may hold bytes, with a scale for all of them or one for each head and channel.
Extended extend(Node& n, size_t index, const char* quantization, Value fresh, const CacheLayout& cache) {
  if (choice_attr(n, quantization, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) == "NONE") {
    n.ignore_inputs({index + 9});
    const auto [read, stored] = read_and_stored(n, index, fresh, cache);
    return {stored, read};
  }
  if (n.int_attr("kv_cache_bit_width", 8) != 8) unsupported("a 4-bit cache is not implemented; export it with 8 bits");
  const Value given = n.input(index + 9);
  const Value scale = is_equal(given.size(), 1) ? reshape(given, {}) : reshape(given, {fresh.dim(1), 1, fresh.dim(3)});
  const DType type = n.has_input(index) ? n.input(index).dtype() : DType::i8;
  const auto [read, stored] = read_and_stored(n, index, quantize(fresh, scale, {}, type), cache);
  return {stored, cast(dequantize(read, scale, {}), fresh.dtype())};
}

// The query, key and value with their heads apart. The query may hold all three.
std::vector<Value> grouped_heads(Node& n) {
  const int64_t heads = positive_attr(n, "num_heads"), shared = positive_attr(n, "kv_num_heads");
  if (!n.has_input(1)) return cut(split_heads(n.input(0), heads + 2 * shared), 1, {heads, shared, shared});
  return {split_heads(n.input(0), heads), split_heads(n.input(1), shared), split_heads(n.input(2), shared)};
}

// [batch or 1, tokens]
Value rotary_positions(Node& n, Value x, const CacheLayout& cache) {
  const bool is_padded = n.has_input(16);
  if (!n.has_input(9)) {
    const Value position = query_position(x, cache.past);
    return without_axes(is_padded ? min(position, cache.last) : position, {1, 3});
  }
  // A first prompt counts on from its first position, whatever the others are.
  if (is_padded || !is_equal(n.dim_of(n.input(6)), x.dim(2))) return n.input(9);
  return pick(flattened(n.input(9)), 0, 0) + cast(positions(n.graph(), x.dim(2), 1, 2), n.input(9).dtype());
}

// Gives a query or key its norm (input `norm`) and its rotation.
Value positioned(Node& n, Value x, size_t norm, const CacheLayout& cache) {
  const float epsilon =
      n.float_attr(norm == 14 ? "q_norm_epsilon" : "k_norm_epsilon", n.float_attr("qk_norm_epsilon", 1e-6F));
  const bool interleaved = n.flag_attr("rotary_interleaved");
  if (n.has_input(norm))
    x = cast(rms_normalize(x, {3}, epsilon).values * widened(input_of_rank(n, norm, 1)), x.dtype());
  n.ignore_inputs({7, 8, 9});  // The tables and positions, unless it rotates.
  if (!n.flag_attr("do_rotary") || is_equal(x.dim(2), 0)) return x;
  const Value position = rotary_positions(n, x, cache);
  n.check_range(position, 0, smaller(n.input(7).dim(0), n.input(8).dim(0)) - 1, "position", "use a shorter sequence");
  return rotate(x, take(input_of_rank(n, 7, 2), 0, position), take(input_of_rank(n, 8, 2), 0, position), interleaved);
}

// A sink is one more score, whose weight goes to no value.
Value softmax_with_sink(Value scores, Value sink) {
  const Value column = broadcast(sink, slice(scores, 3, 0, 1).shape());
  return slice(softmax(concat({scores, column}, 3), {3}), 3, 0, scores.dim(3));
}

Results group_query_attention(Node& n) {
  n.ignore_attr("kv_cache_bit_width");  // Unless a cache is quantized.
  const std::vector<Value> qkv = grouped_heads(n);
  const CacheLayout cache = cache_layout(n, qkv[0], qkv[1]);
  const Extended key = extend(n, 3, "k_quant_type", positioned(n, qkv[1], 15, cache), cache);
  const Extended value = extend(n, 4, "v_quant_type", qkv[2], cache);

  Value scores = soft_capped(n, attention_scores(n, positioned(n, qkv[0], 14, cache), key.values));
  const Value keys = key_positions(scores.dim(3), 3, cache), queries = query_position(scores, cache.past);
  if (n.has_input(10) && cache.window > 0) {
    const Value bias = widened(input_of_rank(n, 10, 4));
    const Shape shape = joined({sub_shape(scores.shape(), 0, 3), {bias.dim(3)}});
    scores = scores + take_along(broadcast(bias, shape), 3, broadcast(keys, scores.shape()));
  } else if (n.has_input(10)) {
    const Value bias = widened(input_of_rank(n, 10, 4));
    scores = scores + broadcast(pad_axis(bias, 3, 0, cache.length - bias.dim(3), 0), scores.shape());
  }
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
    if (cache.window > 0) unsupported("qk_output is not implemented for a sliding cache; export the node without it");
    const Value visible = shown == 1 ? select(scores > kMaskedScore, scores, 0) : weights;
    results.emplace_back(cast(pad_axis(visible, 3, 0, n.dim_of(n.input(6)) - cache.length, 0), qkv[0].dtype()));
  }
  return results;
}

constexpr Operator kOperators[] = {{"GroupQueryAttention", 1, group_query_attention, kMicrosoft}};

}  // namespace

Family grouped_attention_operators() { return kOperators; }

}  // namespace weft::ops
