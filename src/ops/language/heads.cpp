#include "ops/language/heads.h"

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/formulas.h"

namespace weft::ops {

Value repeat_heads(Value x, const Dim& heads) {
  if (is_equal(x.dim(1), heads)) return x;
  if (is_less(x.dim(1), 1) || !is_equal(heads % x.dim(1), 0)) {
    invalid("{} query heads cannot share {} key or value heads", heads.hint(), x.dim(1).hint());
  }
  return merge_axes(broadcast(unsqueeze(x, 2), {x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)}), 1, 2);
}

Value split_heads(Value x, const Dim& heads) {
  if (x.rank() != 3 || is_less(heads, 1) || !is_equal(x.dim(2) % heads, 0)) {
    invalid("{} is not [batch, sequence, hidden] with {} heads", describe(x.dtype(), x.shape()), heads.hint());
  }
  return move_axis(split_axis(x, 2, {heads, x.dim(2) / heads}), 2, 1);
}

Value merge_heads(Value x) { return merge_axes(move_axis(x, 1, 2), 2, 2); }

Value after_past(Node& n, size_t past, Value fresh) {
  return n.has_input(past) ? concat({n.input(past), fresh}, 2) : fresh;
}

Value score_scale(Node& n, Value query) {
  const DType type = widened(query).dtype();
  const float scale = n.float_attr("scale", 0);
  return scale != 0 ? scalar(n.graph(), type, scale) : 1 / sqrt(cast(as_index(n.graph(), query.dim(3)), type));
}

Value attention_scores(Node& n, Value query, Value key) {
  const Value products = matmul(widened(query), transpose(repeat_heads(widened(key), query.dim(1))));
  return products * score_scale(n, query);
}

Value soft_capped(Node& n, Value scores) {
  const float cap = n.float_attr("softcap", 0);
  return cap > 0 ? cap * tanh(scores / cap) : scores;
}

Value key_position(Value scores) { return positions(scores.graph(), scores.dim(3), 3, 4); }

Value query_position(Value scores, Value past) { return past + positions(scores.graph(), scores.dim(2), 2, 4); }

Value mix_values(Value weights, Value value) {
  return cast(matmul(weights, repeat_heads(cast(as_float(value), weights.dtype()), weights.dim(1))), value.dtype());
}

Value rotate(Value x, Value cosines, Value sines, bool interleaved) {
  if (cosines.rank() != 3)
    invalid("the rotary table gives {}, not [batch, sequence, pairs]", describe(cosines.dtype(), cosines.shape()));
  check_shape("the table of sines", sines, cosines.shape());
  const Dim& count = cosines.dim(2);
  const std::vector<Value> parts = cut(x, 3, {2 * count, x.dim(3) - 2 * count});
  // With the members of a pair on an axis of their own, swapping them is a view.
  const int member = interleaved ? 4 : 3;
  const Value pairs = split_axis(widened(parts[0]), 3, interleaved ? Shape{count, 2} : Shape{2, count});
  const auto aligned = [&](Value table) {
    return broadcast(unsqueeze(unsqueeze(widened(table), 1), member), pairs.shape());
  };
  const Value crossed = reversed(pairs, member) * aligned(sines);
  const Value turned =
      pairs * aligned(cosines) + select(equal(positions(x.graph(), 2, member, 5), 0), -crossed, crossed);
  return concat({merge_axes(cast(turned, x.dtype()), 3, 2), parts[1]}, 3);
}

}  // namespace weft::ops
