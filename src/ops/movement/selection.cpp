// Operators whose output size depends on the data. Each reads one count back from the GPU.
#include <cmath>

#include "ir/suppress.h"
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"

namespace weft::ops {
namespace {

// For each element along the last axis, how many flags up to and including it are set.
Value running_count(Value flags) { return scan(cast(flags, DType::i32), -1, Reduction::sum); }

// The positions at which a vector is true.
Value true_positions(Node& n, Value flags) {
  Graph& graph = n.graph();
  if (flags.size() == 0) return iota(graph, 0);
  const Value counts = running_count(flags);
  const Value none = zeros(graph, DType::i32, {n.dim_of(reduce_sum(cast(flags, DType::i32), {0}))});
  return scatter(none, {select(flags, counts - 1, -1)}, iota(graph, flags.size()), Reduction::replace);
}

Value non_zero(Node& n) {
  const Value x = n.input(0), offsets = true_positions(n, flattened(cast(x, DType::boolean)));
  if (x.rank() == 0) return zeros(n.graph(), DType::i64, {0, offsets.size()});
  return cast(stack(unravel(offsets, x.shape()), 0), DType::i64);
}

Value compress(Node& n) {
  const Value x = n.has_attr("axis") ? n.input(0) : flattened(n.input(0));
  const Value condition = cast(input_of_rank(n, 1, 1), DType::boolean);
  const int axis = x.axis(n.int_attr("axis", 0));
  return take(x, axis, true_positions(n, slice(condition, 0, 0, smaller(condition.size(), x.dim(axis)))));
}

// Equal keys along the last axis, found by sorting.
struct Groups {
  explicit Groups(Value keys) : order(argsort(keys, -1)) {
    const int axis = keys.rank() - 1;
    const Value sorted = take_along(keys, axis, order), place = coordinate(keys.graph(), keys.shape(), axis);
    begins = equal(place, 0) | ~equal(sorted, take_along(sorted, axis, place - 1));
    std::vector<Value> where = all_positions(keys.graph(), keys.shape());
    where[axis] = order;
    ranks =
        scatter(zeros(keys.graph(), DType::i32, keys.shape()), where, running_count(begins) - 1, Reduction::replace);
  }

  Value order;   // The keys' positions in ascending order.
  Value begins;  // In that order: whether a key differs from the one before.
  Value ranks;   // In the keys' own order: how many distinct keys are smaller.
};

// One key for each column, in the columns' lexicographic order. Each round joins the ranks of two rows into one.
Value column_keys(Value rows) {
  if (is_equal(rows.dim(0), 0)) return zeros(rows.graph(), DType::i32, {rows.dim(1)});
  for (int64_t count = fixed(rows.dim(0)); count > 1; count = (count + 1) / 2) {
    const Value ranks = pad_axis(cast(Groups(rows).ranks, DType::i64), 0, 0, count % 2, 0);
    const Value pairs = split_axis(ranks, 0, {(count + 1) / 2, 2});
    rows = (pick(pairs, 1, 0) << 32) | pick(pairs, 1, 1);
  }
  return pick(rows, 0, 0);
}

Results unique(Node& n) {
  Graph& graph = n.graph();
  const Value x = n.has_attr("axis") ? n.input(0) : flattened(n.input(0));
  const int axis = x.axis(n.int_attr("axis", 0));
  const Groups groups(column_keys(merge_axes(move_axis(x, axis, -1), 0, x.rank() - 1)));
  const Value starts = true_positions(n, groups.begins), next = iota(graph, starts.size()) + 1;
  const Value ends = select(next < as_index(graph, starts.size()), take(starts, 0, next), as_index(graph, x.dim(axis)));
  Value firsts = take(groups.order, 0, starts), counts = ends - starts, inverse = groups.ranks;
  if (!n.flag_attr("sorted", true)) {
    const Groups by_appearance(firsts);
    firsts = take(firsts, 0, by_appearance.order);
    counts = take(counts, 0, by_appearance.order);
    inverse = take(by_appearance.ranks, 0, inverse);
  }
  return {take(x, axis, firsts), cast(firsts, DType::i64), cast(inverse, DType::i64), cast(counts, DType::i64)};
}

// [batch, box, 4] as the low corner, then the high corner.
Value box_corners(Value boxes, bool centered) {
  const Value a = slice(boxes, 2, 0, 2), b = slice(boxes, 2, 2, 2);
  return centered ? concat({a - b * 0.5, a + b * 0.5}, 2) : concat({min(a, b), max(a, b)}, 2);
}

Value non_max_suppression(Node& n) {
  Graph& graph = n.graph();
  const Value scores = cast(input_of_rank(n, 1, 3), DType::f32);
  const Dim &batch = scores.dim(0), &classes = scores.dim(1), &count = scores.dim(2);
  check_shape("boxes", n.input(0), {batch, count, 4});
  const Value corners = box_corners(cast(n.input(0), DType::f32), n.flag_attr("center_point_box"));
  const Dim limit = n.has_input(2) ? smaller(larger(n.dim_of(n.input(2)), 0), count) : 0;
  const Value threshold = n.has_input(3) ? cast(scalar_input(n, 3), DType::f32) : scalar(graph, DType::f32, 0);
  const Value eligible = n.has_input(4) ? scores > cast(scalar_input(n, 4), DType::f32) : ~is_nan(scores);

  const Value order = argsort_descending(select(eligible, scores, -INFINITY), 2);
  const Value ranked = gather(corners, {positions(graph, batch, 0, 4), unsqueeze(order, 3), iota(graph, 4)});
  const Value candidates = flattened(reduce_sum(cast(eligible, DType::i32), {2}));
  const Value kept = flattened(suppress(merge_axes(ranked, 0, 2), candidates, threshold, limit));
  const Value chosen = true_positions(n, kept >= 0);
  std::vector<Value> columns = unravel(chosen, {batch, classes, limit});
  columns[2] = gather(order, {columns[0], columns[1], take(kept, 0, chosen)});
  return cast(stack(columns, 1), DType::i64);
}

constexpr Operator kOperators[] = {
    {"Compress", 9, compress},
    {"NonMaxSuppression", 10, non_max_suppression},
    {"NonZero", 9, non_zero},
    {"Unique", 11, unique},
};

}  // namespace

Family selection_operators() { return kOperators; }

}  // namespace weft::ops
