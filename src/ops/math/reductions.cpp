#include <cmath>

#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

// The axes were an attribute before opset `kAxesInputSince`.
template <Value (*kFormula)(Value, const Axes&), int kAxesInputSince = 18>
Value reduction(Node& n) {
  const Value x = n.input(0);
  Axes axes = distinct_axes(list_argument(n, "axes", 1, kAxesInputSince), x.rank());
  if (!n.flag_attr("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x.rank());
  const Value y = cast(kFormula(x, axes), x.dtype());
  return n.flag_attr("keepdims", true) ? y : without_axes(y, axes);
}

Value product_of(Value x, const Axes& axes) { return reduce(x, axes, Reduction::product); }

Value sum_of_squares(Value x, const Axes& axes) { return reduce_sum(widened(x) * widened(x), axes); }

Value l1(Value x, const Axes& axes) { return reduce_sum(abs(x), axes); }

Value l2(Value x, const Axes& axes) { return sqrt(sum_of_squares(as_float(x), axes)); }

Value log_sum(Value x, const Axes& axes) { return log(reduce_sum(as_float(x), axes)); }

Value log_sum_exp(Value x, const Axes& axes) {
  const Value largest = reduce_max(as_float(x), axes);
  const Value shift = select(is_infinite(largest), 0, largest);
  return log(reduce_sum(exp(as_float(x) - shift), axes)) + shift;
}

template <Reduction kHow>
Value arg_reduction(Node& n) {
  const Value x = n.input(0);
  const int axis = x.axis(n.int_attr("axis", 0));
  const Value position = cast(arg_extreme(x, axis, kHow, n.flag_attr("select_last_index")), DType::i64);
  return n.flag_attr("keepdims", true) ? position : squeeze(position, axis);
}

template <Reduction kHow>
Value cumulative(Node& n) {
  Value x = n.input(0);
  const int axis = x.axis(n.int_of(n.input(1)));
  const bool backwards = n.flag_attr("reverse");
  if (backwards) x = reversed(x, axis);
  if (n.flag_attr("exclusive"))
    x = slice(pad_axis(x, axis, 1, 0, kHow == Reduction::sum ? 0 : 1), axis, 0, x.dim(axis));
  const Value totals = scan(x, axis, kHow);
  return backwards ? reversed(totals, axis) : totals;
}

// Each round doubles the span of elements that every total covers.
Value log_cum_sum_exp(Node& n) {
  Value totals = as_float(input_of_rank_at_least(n, 0, 1));
  const int axis = totals.axis(n.int_attr("axis", 0));
  for (int64_t span = 1; is_less(span, totals.dim(axis)); span *= 2)
    totals = log_add_exp(totals, pad_axis(totals, axis, span, -span, -INFINITY));
  return cast(totals, n.input(0).dtype());
}

constexpr Operator kOperators[] = {
    {"ArgMax", 1, arg_reduction<Reduction::max>},
    {"ArgMin", 1, arg_reduction<Reduction::min>},
    {"CumProd", 26, cumulative<Reduction::product>},
    {"CumSum", 11, cumulative<Reduction::sum>},
    {"LogCumSumExp", 29, log_cum_sum_exp},
    {"ReduceL1", 1, reduction<l1>},
    {"ReduceL2", 1, reduction<l2>},
    {"ReduceLogSum", 1, reduction<log_sum>},
    {"ReduceLogSumExp", 1, reduction<log_sum_exp>},
    {"ReduceMax", 1, reduction<reduce_max>},
    {"ReduceMean", 1, reduction<reduce_mean>},
    {"ReduceMin", 1, reduction<reduce_min>},
    {"ReduceProd", 1, reduction<product_of>},
    {"ReduceSum", 1, reduction<reduce_sum, 13>},
    {"ReduceSumSquare", 1, reduction<sum_of_squares>},
};

}  // namespace

Family reductions_operators() { return kOperators; }

}  // namespace weft::ops
