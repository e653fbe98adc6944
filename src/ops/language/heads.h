#pragma once

#include "ops/node.h"

// The steps of attention, on tensors laid out as [batch, heads, sequence, head size].
namespace weft::ops {

// A score that softmax turns into zero. It is finite, so a row with nothing else gives no NaN.
constexpr double kMaskedScore = -1e30;

// From and to [batch, sequence, heads * head size].
Value split_heads(Value x, const Dim& heads);
Value merge_heads(Value x);
// Gives each head to a group of neighbours, so that there are `heads`.
Value repeat_heads(Value x, const Dim& heads);
// `fresh` after the node's input `past`, if it has one.
Value after_past(Node& n, size_t past, Value fresh);

// The node's `scale`, or else one over the root of the head size.
Value score_scale(Node& n, Value query);
// [batch, heads, queries, keys], in float32 and scaled. Groups of query heads may share a key head.
Value attention_scores(Node& n, Value query, Value key);
// Bounds the scores smoothly by the node's `softcap`, if it has one.
Value soft_capped(Node& n, Value scores);
// Each score's own key position, and its query's position after `past` earlier ones.
Value key_position(Value scores);
Value query_position(Value scores, Value past);
// The values mixed by float32 `weights`, in the values' type.
Value mix_values(Value weights, Value value);

// Rotates pairs of the first elements of each head. The tables are [batch or 1, sequence, pairs].
Value rotate(Value x, Value cosines, Value sines, bool interleaved);

}  // namespace weft::ops
