// Operators that read or write at positions held in a tensor.
#include "ir/index.h"
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

Dim checked_index(const Dim& index, const Dim& extent) {
  if (is_less(index, -extent) || is_at_most(extent, index)) {
    invalid("index {} is outside an axis of size {}", index.hint(), extent.hint());
  }
  return is_less(index, 0) ? index + extent : index;
}

Value gather_op(Node& n) {
  const Value data = n.input(0), indices = n.input(1);
  const int axis = data.axis(n.int_attr("axis", 0));
  if (const auto known = known_elements(indices)) {
    if (known->size() == 1) {
      return split_axis(slice(data, axis, checked_index(known->front(), data.dim(axis)), 1), axis, indices.shape());
    }
    for (const Dim& index : *known) {
      if (index.is_constant() && data.dim(axis).is_constant()) checked_index(index, data.dim(axis));
    }
  }
  return take(data, axis, checked_from_end(n, indices, data.dim(axis)));
}

// The coordinates that GatherElements reads and ScatterElements writes.
std::vector<Value> element_coordinates(Node& n) {
  const Value data = n.input(0), indices = input_of_rank(n, 1, data.rank());
  const int axis = data.axis(n.int_attr("axis", 0));
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis && is_less(data.dim(other), indices.dim(other))) {
      invalid("the indices are longer than the data on axis {}; only axis {} may be", other, axis);
    }
  }
  std::vector<Value> where = all_positions(n.graph(), indices.shape());
  where[axis] = checked_from_end(n, indices, data.dim(axis));
  return where;
}

// The entries at one place of index tuples, in any shape. Taking them before the tuples were put together lets each
// place have bounds of its own.
Value tuple_entries(Value tuples, int64_t place, int steps_left = 8) {
  if (steps_left == 0) return pick(tuples, -1, place);
  const ir::Node& node = *tuples.node();
  if (node.op == Op::elementwise && node.inputs.size() == 1) {
    const Value entries = tuple_entries(node.inputs[0], place, steps_left - 1);
    return node.graph->add({.op = node.op,
                            .dtype = node.dtype,
                            .shape = entries.shape(),
                            .inputs = {entries.node()},
                            .attributes = node.fn()});
  }
  const bool keeps_tuples = is_rearrangement(node) && node.inputs[0]->rank() > 0 &&
                            node.inputs[0]->shape.back() == node.shape.back() &&
                            (node.op == Op::reshape || node.view().axes.back() == node.inputs[0]->rank() - 1);
  return keeps_tuples ? tuple_entries(node.inputs[0], place, steps_left - 1) : pick(tuples, -1, place);
}

// The coordinates that GatherND reads and ScatterND writes, all in one shape.
std::vector<Value> tuple_coordinates(Node& n, int64_t batch_axes) {
  const Value data = input_of_rank_at_least(n, 0, 1), indices = input_of_rank_at_least(n, 1, 1);
  const int list_rank = indices.rank() - 1;
  const int64_t width = fixed(indices.dim(-1));
  if (batch_axes < 0 || batch_axes > list_rank || batch_axes + width > data.rank()) {
    invalid("{} batch axes and index tuples of {} do not fit data of rank {}", batch_axes, width, data.rank());
  }
  const int first_whole = static_cast<int>(batch_axes + width);
  const Shape shape =
      joined({sub_shape(indices.shape(), 0, list_rank), sub_shape(data.shape(), first_whole, data.rank())});
  std::vector<Value> where;
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (axis < batch_axes) {
      if (!is_equal(data.dim(axis), shape[axis])) invalid("data and indices differ on batch axis {}", axis);
      where.push_back(coordinate(n.graph(), shape, axis));
    } else if (axis < first_whole) {
      n.check_range(tuple_entries(indices, axis - batch_axes), -data.dim(axis), data.dim(axis) - 1);
      const Value index = from_end(pick(indices, -1, axis - batch_axes), data.dim(axis));
      where.push_back(broadcast(placed(index, 0, static_cast<int>(shape.size())), shape));
    } else {
      where.push_back(coordinate(n.graph(), shape, axis - first_whole + list_rank));
    }
  }
  return where;
}

Value gather_elements(Node& n) { return gather(n.input(0), element_coordinates(n)); }

Value gather_nd(Node& n) { return gather(n.input(0), tuple_coordinates(n, n.int_attr("batch_dims", 0))); }

// The data's element counts as one of the terms. Integers round down.
Value scatter_mean(Value data, const std::vector<Value>& where, Value updates) {
  const DType type = is_float(data.dtype()) ? widened(data).dtype() : DType::i64;
  const Value sums = scatter(cast(data, type), where, cast(updates, type), Reduction::sum);
  const Value one = scalar(data.graph(), DType::i32, 1);
  const Value counts = cast(scatter(broadcast(one, data.shape()), where, one, Reduction::sum), type);
  if (is_float(type)) return cast(precise_div(sums, counts), data.dtype());
  return cast(sums / counts - cast(sums % counts < 0, type), data.dtype());
}

Value scatter_at(Node& n, const std::vector<Value>& where) {
  const std::string name = choice_attr(n, "reduction", {"none", "add", "mul", "min", "max", "mean"});
  const Reduction how = name == "add"   ? Reduction::sum
                        : name == "mul" ? Reduction::product
                        : name == "min" ? Reduction::min
                        : name == "max" ? Reduction::max
                                        : Reduction::replace;
  check_shape("updates", n.input(2), where.front().shape());
  return name == "mean" ? scatter_mean(n.input(0), where, n.input(2)) : scatter(n.input(0), where, n.input(2), how);
}

Value scatter_elements(Node& n) { return scatter_at(n, element_coordinates(n)); }

Value scatter_nd(Node& n) { return scatter_at(n, tuple_coordinates(n, 0)); }

// Each cache position looks for its own update, which fuses where a scatter would not.
Value tensor_scatter(Node& n) {
  const Value cache = n.input(0), update = input_of_rank(n, 1, cache.rank());
  const int axis = cache.axis(n.int_attr("axis", -2));
  const bool circular = choice_attr(n, "mode", {"linear", "circular"}) == "circular";
  if (axis == 0) invalid("axis 0 is the batch; the sequence axis must be a later one");
  Shape expected = cache.shape();
  expected[axis] = smaller(update.dim(axis), cache.dim(axis));
  check_shape("update", update, expected);
  const bool has_starts = n.has_input(2);
  if (update.size() == 0) return cache;
  Value source = coordinate(n.graph(), cache.shape(), axis);
  if (has_starts) {
    check_shape("write_indices", n.input(2), {cache.dim(0)});
    Value start = n.input(2);
    n.check_range(start, 0, circular ? INT64_MAX : cache.dim(axis) - update.dim(axis), "write index",
                  "use a larger cache");
    if (circular) start = start % size_scalar(n.graph(), start.dtype(), cache.dim(axis));
    source = source - placed(cast(start, DType::i32), 0, cache.rank());
  }
  const Value capacity = as_index(n.graph(), cache.dim(axis));
  if (circular) source = (source % capacity + capacity) % capacity;
  const Value updated = (source >= 0) & (source < as_index(n.graph(), update.dim(axis)));
  return select(updated, take_along(update, axis, source), cache);
}

Value reverse_sequence(Node& n) {
  const Value x = input_of_rank_at_least(n, 0, 2);
  const int batch = x.axis(n.int_attr("batch_axis", 1)), time = x.axis(n.int_attr("time_axis", 0));
  if (batch + time != 1) invalid("batch_axis and time_axis must be 0 and 1, in either order");
  check_shape("sequence_lens", n.input(1), {x.dim(batch)});
  n.check_range(n.input(1), 0, x.dim(time), "sequence length");
  const Value length = placed(cast(n.input(1), DType::i32), batch, x.rank());
  const Value step = coordinate(n.graph(), x.shape(), time);
  return take_along(x, time, select(step < length, length - 1 - step, step));
}

Results top_k(Node& n) {
  const Value x = n.input(0);
  const int axis = x.axis(n.int_attr("axis", -1));
  const Dim k = n.opset() < 10 ? n.int_attr("k") : n.dim_of(scalar_input(n, 1));
  if (is_less(k, 0) || is_less(x.dim(axis), k)) {
    malformed("k is {}; it must be between 0 and the axis's size, {}", k.hint(), x.dim(axis).hint());
  }
  n.ignore_attr("sorted");
  const Value order = slice(n.flag_attr("largest", true) ? argsort_descending(x, axis) : argsort(x, axis), axis, 0, k);
  return {take_along(x, axis, order), cast(order, DType::i64)};
}

constexpr Operator kOperators[] = {
    {"Gather", 1, gather_op},
    {"GatherElements", 11, gather_elements},
    {"GatherND", 11, gather_nd},
    {"ReverseSequence", 10, reverse_sequence},
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_nd},
    {"TensorScatter", 24, tensor_scatter},
    {"TopK", 1, top_k},
};

}  // namespace

Family indexing_operators() { return kOperators; }

}  // namespace weft::ops
