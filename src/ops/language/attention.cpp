#include <cmath>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/language/heads.h"

namespace weft::ops {
namespace {

// Input `index` with its heads apart. A tensor of rank 3 has as many as the attribute says.
Value heads_input(Node& n, size_t index, std::string_view count) {
  if (n.input(index).rank() == 3) return split_heads(n.input(index), positive_attr(n, count));
  n.ignore_attr(count);
  return input_of_rank(n, index, 4);
}

// A mask may cover fewer keys than there are, and hides the rest.
Value full_mask(Value mask, Value scores, double hidden) {
  if (mask.rank() > 0) mask = pad_axis(mask, mask.rank() - 1, 0, larger(scores.dim(3) - mask.dim(-1), 0), hidden);
  return broadcast(mask, scores.shape());
}

// A row in which every score is minus infinity gets no weights. The compiler knows this spelling.
Value softmax_or_zeros(Value scores) {
  return select(equal(reduce_max(scores, {3}), -INFINITY), 0, softmax(scores, {3}));
}

// The conditions on which a query sees a key, given how many keys precede the queries.
std::vector<Value> position_masks(Node& n, Value scores, Value past) {
  const Value keys = key_position(scores), queries = query_position(scores, past);
  std::vector<Value> conditions;
  if (n.flag_attr("is_causal")) conditions.push_back(keys <= queries);
  for (const std::string_view side : {"left_window_size", "right_window_size"}) {
    const int64_t size = n.int_attr(side, -1);
    if (size < -1) invalid("{} is {}; use -1 for no bound, or more", side, size);
    if (size == -1 || size >= INT32_MAX) continue;
    conditions.push_back((side.starts_with("left") ? queries - keys : keys - queries) <= static_cast<double>(size));
  }
  return conditions;
}

Results attention(Node& n) {
  const Value query = heads_input(n, 0, "q_num_heads");
  const Value fresh_key = heads_input(n, 1, "kv_num_heads");
  const Value key = after_past(n, 4, fresh_key), value = after_past(n, 5, heads_input(n, 2, "kv_num_heads"));
  n.ignore_attr("softmax_precision");  // It is float32 or better.
  const int64_t stage = n.int_attr("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) malformed("qk_matmul_output_mode is {}; use 0 to 3", stage);

  const Value products = attention_scores(n, query, key), capped = soft_capped(n, products);
  const bool has_bias = n.has_input(3) && n.input(3).dtype() != DType::boolean;
  const Value biased = has_bias ? capped + full_mask(cast(n.input(3), capped.dtype()), capped, -INFINITY) : capped;

  // A cache that is kept outside the node says how much of it is filled, and the queries are the last of those tokens.
  if (n.has_input(6)) n.check_range(n.input(6), 0, key.dim(2), "number of keys");
  const Value filled = n.has_input(6) ? placed(as_int32(input_of_rank(n, 6, 1)), 0, 4) : Value();
  const Value past =
      filled ? filled - as_index(n.graph(), query.dim(2)) : as_index(n.graph(), key.dim(2) - fresh_key.dim(2));
  std::vector<Value> conditions = position_masks(n, products, past);
  // The kernels skip tiles by the outermost conditions, which must be those of positions.
  if (n.has_input(3) && !has_bias) conditions.insert(conditions.begin(), full_mask(n.input(3), products, 0));
  if (filled) conditions.push_back(key_position(products) < filled);
  const auto masked = [&](double hidden) {
    Value scores = biased;
    for (const Value& visible : conditions) scores = select(visible, scores, hidden);
    return scores;
  };

  const bool may_hide_all = n.has_input(3) || filled || n.int_attr("left_window_size", -1) >= 0;
  const Value weights = may_hide_all ? softmax_or_zeros(masked(-INFINITY)) : softmax(masked(kMaskedScore), {3});
  // The rest of a cache may hold anything, and zero times NaN is NaN.
  const Value values = filled ? select(positions(n.graph(), value.dim(2), 2, 4) < filled, value, 0) : value;
  const Value y = cast(mix_values(weights, values), query.dtype());
  const Value stages[] = {products, capped, masked(-INFINITY), weights};
  return {n.input(0).rank() == 3 ? merge_heads(y) : y, key, value, cast(stages[stage], query.dtype())};
}

// Rotates input 0, whose heads are already apart in `x`, by the first columns of the tables.
Value rotated(Node& n, Value x, Value cosines, Value sines) {
  const int64_t given = n.int_attr("rotary_embedding_dim", 0);
  if (given < 0 || given % 2 != 0) malformed("rotary_embedding_dim is {}; it must be even and not negative", given);
  const Dim pairs = given > 0 ? Dim(given / 2) : x.dim(3) / 2;
  const Value y = rotate(x, slice(cosines, -1, 0, pairs), slice(sines, -1, 0, pairs), n.flag_attr("interleaved"));
  return n.input(0).rank() == 3 ? merge_heads(y) : y;
}

constexpr const char* kShorterSequence = "use a shorter sequence";

Value rotary_embedding(Node& n) {
  for (size_t table = 1; table < 3 && n.has_input(3); ++table)
    n.check_range(n.input(3), 0, n.input(table).dim(0) - 1, "position", kShorterSequence);
  const auto table = [&](size_t index) {
    return n.has_input(3) ? take(input_of_rank(n, index, 2), 0, n.input(3)) : n.input(index);
  };
  return rotated(n, heads_input(n, 0, "num_heads"), table(1), table(2));
}

// In com.microsoft, the tables' width can stand in for the number of heads.
Value microsoft_rotary_input(Node& n) {
  if (n.flag_attr("is_packed_batching") || n.float_attr("scale", 1) != 1)
    unsupported("packed batches and scales are not implemented; export without them");
  const Value cosines = input_of_rank(n, 2, 2), input = n.input(0);
  const bool infers_heads = n.int_attr("num_heads", 0) == 0 && input.rank() == 3;
  return infers_heads ? split_heads(input, input.dim(2) / larger(2 * cosines.dim(1), 1))
                      : heads_input(n, 0, "num_heads");
}

// A single position is that of the first token.
Value microsoft_rotary_embedding(Node& n) {
  const Value x = microsoft_rotary_input(n);
  Value position = n.input(1);
  const Dim rows = smaller(n.input(2).dim(0), n.input(3).dim(0));
  n.check_range(position, 0, rows - (position.rank() < 2 ? x.dim(2) : 1),
                position.rank() < 2 ? "first position" : "position", kShorterSequence);
  if (position.rank() < 2) position = as_int32(scalar_input(n, 1)) + positions(n.graph(), x.dim(2), 1, 2);
  return rotated(n, x, take(n.input(2), 0, position), take(input_of_rank(n, 3, 2), 0, position));
}

// A token has a position in time, height and width, and each column of the tables follows one of the three.
Value multimodal_rotary_embedding(Node& n) {
  const Value x = microsoft_rotary_input(n), column = iota(n.graph(), n.input(2).dim(1));
  const std::vector<int64_t> sections = n.ints_attr("mrope_section");
  check_count("mrope_section", sections.size(), 3);
  const auto section = [&](size_t index) { return as_index(n.graph(), sections[index]); };
  const Value turn = column % 3;
  const Value stream =
      n.flag_attr("mrope_layout")
          ? select(column / 3 < select(equal(turn, 1), section(1), section(2)), turn, 0)
          : cast(column >= section(0), DType::i32) + cast(column >= section(0) + section(1), DType::i32);
  n.check_range(n.input(1), 0, smaller(n.input(2).dim(0), n.input(3).dim(0)) - 1, "position", kShorterSequence);
  const Value position = move_axis(take(input_of_rank(n, 1, 3), 0, stream), 0, 2);
  return rotated(n, x, gather(n.input(2), {position, column}), gather(input_of_rank(n, 3, 2), {position, column}));
}

constexpr Operator kOperators[] = {
    {"Attention", 23, attention},
    {"MRotaryEmbedding", 1, multimodal_rotary_embedding, kMicrosoft},
    {"RotaryEmbedding", 23, rotary_embedding},
    {"RotaryEmbedding", 1, microsoft_rotary_embedding, kMicrosoft},
};

}  // namespace

Family attention_operators() { return kOperators; }

}  // namespace weft::ops
