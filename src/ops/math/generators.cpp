// Operators that make a tensor from a few numbers.
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

Value constant_of_shape(Node& n) {
  const HostTensor value = n.has_attr("value") ? n.tensor_attr("value") : HostTensor(DType::f32, {});
  check_count("value", value.size(), 1);
  return broadcast(constant(n.graph(), value.reshaped({})), shape_input(n, 0));
}

Value float_range(Node& n, Value start, Value limit, Value delta) {
  const Value steps = ceil(precise_div(cast(limit - start, DType::f64), cast(delta, DType::f64)));
  const Value countable = abs(steps) < INT32_MAX;
  const Dim count = n.dim_of(cast(select(countable, max(steps, 0), -1), DType::i64));
  if (is_less(count, 0)) invalid("the range has no end; delta must not be 0, and the bounds must be finite");
  const Value offsets = cast(iota(n.graph(), count), widened(delta).dtype()) * widened(delta);
  return cast(offsets + widened(start), start.dtype());
}

Value range(Node& n) {
  const Value start = scalar_input(n, 0), limit = scalar_input(n, 1), delta = scalar_input(n, 2);
  const DType type = start.dtype();
  n.ignore_attr("stash_type");  // Floats are computed in float32 or better.
  if (is_float(type)) return float_range(n, start, limit, delta);
  const int64_t step = n.int_of(delta);
  if (step == 0 || step == INT64_MIN) invalid("delta is {}; use a positive or negative step", step);
  const Dim first = n.dim_of(start), distance = n.dim_of(limit) - first;
  const Dim count = ceil_div(larger(step > 0 ? distance : -distance, 0), std::abs(step));
  Value result = cast(iota(n.graph(), count), type);
  if (step != 1) result = result * size_scalar(n.graph(), type, step);
  return first == 0 ? result : result + size_scalar(n.graph(), type, first);
}

Value eye_like(Node& n) {
  const Value x = input_of_rank(n, 0, 2);
  const Value diagonal = positions(n.graph(), x.dim(1), 1, 2) - positions(n.graph(), x.dim(0), 0, 2);
  const int64_t k = std::max<int64_t>(std::min<int64_t>(n.int_attr("k", 0), INT32_MAX), -INT32_MAX);
  return cast(equal(diagonal, as_index(n.graph(), k)), n.type_attr("dtype", x.dtype()));
}

Value one_hot(Node& n) {
  const Dim depth = n.dim_of(cast(scalar_input(n, 1), DType::i64));
  if (is_less(depth, 1)) invalid("depth is {}; it must be positive", depth.hint());
  const Value values = flattened(n.input(2));
  check_shape("values", values, {2});
  const int64_t axis = n.int_attr("axis", -1);
  Value indices = unsqueeze(saturated(n.input(0)), axis);
  if (n.opset() >= 11) indices = from_end(indices, depth);
  const Value hot = equal(indices, positions(n.graph(), depth, indices.axis(axis), indices.rank()));
  return select(hot, pick(values, 0, 1), pick(values, 0, 0));
}

constexpr Operator kOperators[] = {
    {"ConstantOfShape", 9, constant_of_shape},
    {"EyeLike", 9, eye_like},
    {"OneHot", 9, one_hot},
    {"Range", 11, range},
};

}  // namespace

Family generators_operators() { return kOperators; }

}  // namespace weft::ops
