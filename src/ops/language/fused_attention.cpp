// The attention operators of com.microsoft in which each head has keys of its own.
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/language/heads.h"
#include "ops/quantization/quantized.h"

namespace weft::ops {
namespace {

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

// The positions of an operator's optional inputs.
struct MaskInputs {
  size_t padding, bias;
};
constexpr MaskInputs kMultiHeadMasks = {4, 5};

Value masked_scores(Node& n, Value query, Value key, MaskInputs masks, const Dim& past) {
  const Value products = attention_scores(n, query, key);
  Value scores = plus_input(n, masks.bias, products);
  const float penalty = n.float_attr("mask_filter_value", -10000);
  if (n.has_input(masks.padding)) scores = select(unpadded(n.input(masks.padding), scores), scores, scores + penalty);
  check_shape("the scores with their mask and bias", scores, products.shape());
  if (!n.flag_attr("unidirectional")) return scores;
  const Value position = query_position(scores, as_index(n.graph(), past));
  Value visible = key_position(scores) <= position;
  // As in ORT, the last query sees every key. Exports that join the cache themselves rely on that.
  const Dim end = past + query.dim(2);
  if (!is_equal(end, key.dim(2))) visible = visible | equal(position, as_index(n.graph(), end - 1));
  return select(visible, scores, kMaskedScore);
}

// Input `past` stacks the earlier keys and values.
Results attend_to_projection(Node& n, Value projected, MaskInputs masks, size_t past) {
  if (n.flag_attr("do_rotary") || n.flag_attr("past_present_share_buffer")) {
    unsupported("do_rotary and past_present_share_buffer are not implemented; export with GroupQueryAttention");
  }
  n.ignore_attr("rotary_embedding_dim");
  n.ignore_inputs({6});  // past_sequence_length, for a shared buffer.
  const std::vector<int64_t> given = n.ints_attr("qkv_hidden_sizes");
  const Shape widths = given.empty() ? Shape(3, projected.dim(2) / 3) : Shape(given.begin(), given.end());
  check_count("qkv_hidden_sizes", widths.size(), 3);
  std::vector<Value> qkv = cut(projected, 2, widths);
  for (Value& part : qkv) part = split_heads(part, positive_attr(n, "num_heads"));
  if (n.has_input(past)) {
    for (const int i : {1, 2}) qkv[i] = concat({pick(input_of_rank(n, past, 5), 0, i - 1), qkv[i]}, 2);
  }
  const Value scores = masked_scores(n, qkv[0], qkv[1], masks, qkv[1].dim(2) - qkv[0].dim(2));
  const Value y = merge_heads(mix_values(softmax(scores, {3}), qkv[2]));
  return n.wants_output(1) ? Results{y, stack({qkv[1], qkv[2]}, 0)} : Results{y};
}

Results projected_attention(Node& n) {
  return attend_to_projection(n, plus_input(n, 2, matmul(input_of_rank(n, 0, 3), input_of_rank(n, 1, 2))), {3, 5}, 4);
}

Results quantized_attention(Node& n) {
  const Value sums =
      integer_product(input_of_rank(n, 0, 3), optional_input(n, 6), input_of_rank(n, 1, 2), optional_input(n, 7));
  const Value projected = cast(dequantize(sums, product_scale(n.input(3), n.input(4)), {}), n.input(2).dtype());
  return attend_to_projection(n, projected + n.input(2), {.padding = 5, .bias = SIZE_MAX}, 8);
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
      n.check_range(slice(beams, 2, 0, smaller(held, beams.dim(2))), 0, beams.dim(1) - 1, "beam");
      const Value rows = beams + positions(n.graph(), beams.dim(0), 0, 3) * as_index(n.graph(), beams.dim(1));
      const Value sources = reshape(slice(rows, 2, 0, smaller(held, beams.dim(2))), {past.dim(0), 1, held, 1});
      earlier = take_along(earlier, 0, broadcast(sources, earlier.shape()));
    }
    visible.push_back(concat({earlier, qkv[i]}, 2));
  }
  const Value scores = masked_scores(n, qkv[0], visible[0], kMultiHeadMasks, held);
  return {merge_heads(mix_values(softmax(scores, {3}), visible[1])), present[0], present[1],
          cast(scores, qkv[0].dtype())};
}

Results multi_head_attention(Node& n) {
  const std::vector<Value> qkv = unpack_heads(n);
  if (n.has_input(8) && n.has_input(6)) return attention_in_fixed_caches(n, qkv);
  const Value key = after_past(n, 6, qkv[1]), value = after_past(n, 7, qkv[2]);
  const Value scores = masked_scores(n, qkv[0], key, kMultiHeadMasks, key.dim(2) - qkv[1].dim(2));
  return {merge_heads(mix_values(softmax(scores, {3}), value)), key, value, cast(scores, key.dtype())};
}

constexpr Operator kOperators[] = {
    {"Attention", 1, projected_attention, kMicrosoft},
    {"MultiHeadAttention", 1, multi_head_attention, kMicrosoft},
    {"QAttention", 1, quantized_attention, kMicrosoft},
};

}  // namespace

Family fused_attention_operators() { return kOperators; }

}  // namespace weft::ops
