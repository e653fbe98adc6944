#include "kernels/emit/formula.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "ir/build.h"
#include "ir/scalar_functions.h"
#include "kernels/emit/memory.h"
#include "kernels/emit/row_sums.h"
#include "kernels/emit/team.h"
#include "passes/fuse/inlining_costs.h"

namespace weft::kernels {
namespace {

template <class Function>
auto each(const Lanes& lanes, Function function) {
  std::vector<decltype(function(lanes[0]))> results;
  for (const Index& index : lanes) results.push_back(function(index));
  return results;
}

}  // namespace

Lanes along_row(const Index& row, const Expr& first, int64_t count) {
  Lanes lanes(count, row);
  for (int lane = 0; Index& index : lanes) index.push_back(first + lane++);
  return lanes;
}

void Formula::provide(const Node* node, Values values) {
  body_.shader().note_origin(*node);
  provided_[node] = rounded_if_needed(*node, std::move(values));
}

Values Formula::rounded_if_needed(const Node& node, Values values) {
  if (!job_.program.precision.rounded.contains(&node)) return values;
  for (Value& value : values) value = body_.let(rounded(node.dtype, value));
  return values;
}

bool Formula::is_stored(const Node* node) const {
  return node != job_.group.root && job_.program.is_in_memory(node) &&
         !job_.group.has_output(Group::Output::Kind::dense, node);
}

std::optional<Formula::Addresses> Formula::addresses_of(const Node* node, const Lanes& lanes) const {
  if (is_stored(node)) {
    const TensorId tensor = job_.program.tensor_of(node);
    const auto address = [&](const Index& index) { return job_.program.tensors[tensor].address(index); };
    return Addresses(tensor, each(lanes, address));
  }
  const std::optional<passes::Span> span = passes::partial_span(*node, job_.target().limits);
  if (!span) return std::nullopt;
  const auto address = [&](const Index& index) { return flatten(index_before(*node, index), node->inputs[0]->shape); };
  return Addresses(job_.program.tensor_of(*span), each(lanes, address));
}

Values Formula::values(const Node* node, const Lanes& lanes) {
  if (moves_words_) return words_holding(*node, lanes);
  if (const auto found = provided_.find(node); found != provided_.end()) {
    return found->second.size() == 1 ? Values(lanes.size(), found->second[0]) : found->second;
  }
  uint64_t hash = node->id;
  for (const Index& index : lanes) {
    hash = mix(hash, index.size());
    for (const Expr& coordinate : index) hash = mix(hash, coordinate.hash());
  }
  if (const Values* known = body_.recall(hash)) return *known;

  Values result;
  if (const Value* array = body_.shader().local(node)) {
    result =
        each(lanes, [&](const Index& index) { return body_.let((*array)[body_.index(flatten(index, node->shape))]); });
  } else if (const std::optional<Addresses> stored = addresses_of(node, lanes)) {
    result = load(body_, stored->first, stored->second);
  } else if (range_scalars_ == RangeScalars::read && job_.program.range_scalars.contains(node)) {
    result.assign(lanes.size(), body_.shader().range_scalar(node));
  } else {
    result = rounded_if_needed(*node, compute(*node, lanes));
  }
  body_.remember(hash, result);
  return result;
}

std::optional<Values> Formula::half_words(const Node* node, const Lanes& lanes) {
  moves_words_ = can_move_words_ = true;
  const Values words = values(node, lanes);
  moves_words_ = false;
  return can_move_words_ ? std::optional(Values{words[0], words[2], words[4], words[6]}) : std::nullopt;
}

Values Formula::words_holding(const Node& node, const Lanes& lanes) {
  Values words(lanes.size(), 0);
  const std::optional<Addresses> stored = addresses_of(&node, lanes);
  if (!stored) {
    if (passes::is_float_cast(&node) && node.dtype != DType::bf16) return values(node.inputs[0], lanes);
    if (node.has(OpTraits::copies)) return compute(node, lanes);
    const std::optional<HostTensor> value = node.op == Op::constant ? uniform_value(&node) : std::nullopt;
    can_move_words_ &= value && value->real(0) == 0;
    return words;
  }
  const auto& [tensor, addresses] = *stored;
  const Expr& first = addresses[0];
  can_move_words_ &= node.dtype == DType::f16 && lanes.size() == 8 && first % 8 == 0;
  for (int lane = 1; can_move_words_ && lane < 8; ++lane) can_move_words_ = addresses[lane] == first + lane;
  if (!can_move_words_) return words;
  const Value vector = body_.let(body_.shader().access(tensor, Access::read4, {body_.index(first / 8)}));
  for (size_t lane = 0; lane < 8; ++lane) words[lane] = vector.lane(lane / 2);
  return words;
}

void Formula::store_root(const Group& part, Lanes lanes, const Values& conditions) {
  for (const Node* view : part.path) {
    for (Index& index : lanes) index = index_after(*view, index);
  }
  const Values results = values(part.root, lanes);
  const TensorId tensor = &part == &job_.group ? job_.result : job_.program.stored.at(part.root);
  store(body_, tensor, each(lanes, [&](const Index& index) { return job_.program.tensors[tensor].address(index); }),
        results, conditions);
}

Values Formula::compute(const Node& node, const Lanes& lanes) {
  if (const std::optional<HostTensor> value = node.op == Op::constant ? uniform_value(&node) : std::nullopt) {
    return Values(lanes.size(), body_.let(kir::literal(*value)));
  }
  if (!is_view(node) && !node.inputs.empty()) body_.shader().note_origin(node);
  switch (node.op) {
    case Op::iota:
      return each(lanes, [&](const Index& index) { return body_.let(convert(body_.index(index[0]), kir::kI32)); });
    case Op::sizes:
      return size_elements(node, lanes);
    case Op::elementwise:
      return elementwise(node, lanes);
    case Op::reshape:
    case Op::view:
    case Op::chunk:
      return values(node.inputs[0], each(lanes, [&](const Index& index) { return index_before(node, index); }));
    case Op::pad:
    case Op::concat:
      return choose(node, lanes);
    case Op::gather:
      return values(node.inputs[0], gathered_lanes(node, lanes));
    case Op::reduce:
      return reduce_serially(node, lanes);
    default:
      fail(ErrorKind::internal, "internal error: {} was fused into another kernel", traits(node.op).name);
  }
}

Values Formula::elementwise(const Node& node, const Lanes& lanes) {
  std::vector<Values> inputs;
  for (const Node* input : node.inputs) inputs.push_back(values(input, lanes));
  if (passes::is_emulated(node) && node.fn() != Fn::mul) return lane_by_lane(node, inputs);
  const bool is_precise = job_.program.precision.precise.contains(&node);
  Values results;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    Values operands;
    for (const Values& input : inputs) operands.push_back(input[lane]);
    results.push_back(body_.let(is_precise ? compute_precisely(node.fn(), operands)
                                           : kir::compute(node.fn(), node.inputs.back()->dtype, node.dtype, operands)));
  }
  return results;
}

// A loop, so that a long routine is inlined once.
Values Formula::lane_by_lane(const Node& node, const std::vector<Values>& inputs) {
  const auto count = std::ssize(inputs[0]);
  Values arrays;
  for (const Values& input : inputs) arrays.push_back(body_.var(construct(input[0].type().array(count), input)));
  body_.loop(0, count, 1, [&](const Expr& lane) {
    Values operands;
    for (const Value& array : arrays) operands.push_back(array[body_.index(lane)]);
    body_.assign(operands[0], kir::compute(node.fn(), node.dtype, node.dtype, operands));
  });
  Values results;
  while (std::ssize(results) < count) results.push_back(body_.let(arrays[0][std::ssize(results)]));
  return results;
}

Values Formula::size_elements(const Node& node, const Lanes& lanes) {
  const auto element = [&](int64_t position) {
    const Dim& size = node.elements()[position];
    const Value low = body_.let(body_.index(size));
    return node.dtype == DType::i64 ? kir::vector_of({low, body_.index(size / (int64_t{1} << 32))})
                                    : convert(low, kir::register_type(node.dtype));
  };
  return each(lanes, [&](const Index& index) {
    const Expr position = flatten(index, node.shape);
    Value value = body_.let(element(position.is_constant() ? position.constant() : 0));
    for (int64_t i = 1; i < std::ssize(node.elements()) && !position.is_constant(); ++i) {
      const Value other = element(i);
      value = body_.let(select(equal(body_.index(position), i), other, value));
    }
    return value;
  });
}

std::vector<Formula::Choice> Formula::choices(const Node& node, const Index& index) {
  std::vector<Choice> found;
  Index inner = index;
  const auto add = [&](const Value& condition, const Node* input) {
    if (!is_false(condition) && (found.empty() || !is_true(found.back().condition)))
      found.push_back({condition, input, inner});
  };
  if (node.op == Op::concat) {
    const int axis = node.axis();
    for (const Node* const& part : node.inputs) {
      const Expr position = inner[axis];
      const Dim& size = part->shape[axis];
      // The remainder changes nothing in this branch, but shows which row's sum the part needs.
      if (body_.shader().row_sums != nullptr && size.is_constant() && size != 0) inner[axis] = position % size;
      add(&part == &node.inputs.back() ? kir::boolean(true) : body_.less(position, size), part);
      if (!found.empty() && is_true(found.back().condition)) break;
      inner[axis] = position - size;
    }
    return found;
  }

  const Node* x = node.inputs[0];
  Value is_inside = kir::boolean(true);
  for (int axis = 0; const Dim& before : node.offsets()) {
    inner[axis] = index[axis] - before;
    if (before != 0) is_inside = is_inside & body_.less(-1, inner[axis]);
    if (before + x->shape[axis] != node.shape[axis]) is_inside = is_inside & body_.less(inner[axis], x->shape[axis]);
    ++axis;
  }
  add(is_inside, x);
  inner.clear();
  add(kir::boolean(true), node.inputs[1]);
  return found;
}

// Lanes that face the same conditions take their branches together, and so keep their vector loads.
Values Formula::choose(const Node& node, const Lanes& lanes) {
  const std::vector<std::vector<Choice>> options =
      each(lanes, [&](const Index& index) { return choices(node, index); });
  Values results(lanes.size());
  for (size_t first = 0; first < lanes.size(); ++first) {
    if (results[first]) continue;
    std::vector<size_t> together;
    for (size_t lane = first; lane < lanes.size(); ++lane) {
      if (options[lane] == options[first]) together.push_back(lane);
    }
    const size_t branches = options[first].size();
    const kir::Type type = moves_words_ ? kir::kU32 : kir::register_type(node.dtype);
    for (size_t i = 0; i < together.size() && branches > 1; ++i) results[together[i]] = body_.var(construct(type));

    const auto take = [&](size_t branch) {
      Lanes inner;
      for (const size_t lane : together) inner.push_back(options[lane][branch].index);
      const Values chosen = values(options[first][branch].node, inner);
      for (size_t i = 0; i < together.size(); ++i) {
        if (branches == 1) results[together[i]] = chosen[i];
        if (branches > 1) body_.assign(results[together[i]], chosen[i]);
      }
    };
    const std::function<void(size_t)> try_from = [&](size_t branch) {
      body_.when(options[first][branch].condition, [&] { take(branch); }, [&] { try_from(branch + 1); });
    };
    try_from(0);
  }
  return results;
}

// Coordinates that only carry an axis along stay symbolic, so that the lanes stay neighbours.
std::optional<Expr> Formula::as_index(const Node* node, const Index& index) const {
  if (node->op == Op::iota) return index[0];
  if (const std::optional<HostTensor> value = node->op == Op::constant ? uniform_value(node) : std::nullopt)
    return value->integer(0);
  return is_view(*node) && !is_stored(node) ? as_index(node->inputs[0], index_before(*node, index)) : std::nullopt;
}

Lanes Formula::gathered_lanes(const Node& gather, const Lanes& lanes) {
  const Node* data = gather.inputs[0];
  Lanes sources(lanes.size());
  const bool moves_words = std::exchange(moves_words_, false);
  for (int axis = 0; axis < data->rank(); ++axis) {
    const Node* coordinate = gather.inputs[axis + 1];
    const Dim& extent = data->shape[axis];
    const Node* source = coordinate->op == Op::view ? coordinate->inputs[0] : coordinate;
    const bool spans_axis = source->op == Op::iota && source->shape[0] == extent;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      const std::optional<Expr> known = as_index(coordinate, lanes[lane]);
      const bool is_safe = known && (spans_axis || (surely_nonnegative(*known) && surely_less(*known, extent)));
      const auto at_least_zero = [](const Value& x) {
        return convert(call("max", kir::kI32, {x, literal(kir::kI32, 0)}), kir::kU32);
      };
      sources[lane].push_back(is_safe ? *known : body_.clamped(at_least_zero(values(coordinate, lanes)[lane]), extent));
    }
  }
  moves_words_ = moves_words;
  return sources;
}

Value Formula::partial_total(const Node& reduction, const Index& row, const Expr& member, int64_t team, int64_t run,
                             bool is_unrolled) {
  const Node* x = reduction.inputs[0];
  const Value total = body_.var(kir::literal(neutral_element(reduction.reduction(), reduction.dtype)));
  for_each_item(body_, member, team, x->dim(-1) / run, is_unrolled, [&](const Expr& item, const Value& exists) {
    const Values terms = values(x, along_row(row, item * run, run));
    body_.when(exists, [&] {
      for (const Value& term : terms) body_.assign(total, combine(reduction.reduction(), reduction.dtype, total, term));
    });
  });
  return total;
}

Values Formula::reduce_serially(const Node& node, const Lanes& lanes) {
  const Node* x = node.inputs[0];
  const Axes& reduced = node.reduced_axes();
  const bool are_alike = std::ranges::count(lanes, lanes[0]) == std::ssize(lanes);
  if (RowSums* shared = body_.shader().row_sums; shared != nullptr && are_alike) {
    if (const std::optional<Value> sum = shared->read(body_, node, lanes[0])) return Values(lanes.size(), *sum);
  }
  // Lanes in one row share its sum, and load its terms as vectors.
  const bool is_one_row = are_alike && lanes.size() == 4 && x->shape[reduced.back()] % 4 == 0;
  const Value start = kir::literal(neutral_element(node.reduction(), node.dtype));
  const Values totals = is_one_row ? Values(lanes.size(), body_.var(start))
                                   : each(lanes, [&](const Index& /*index*/) { return body_.var(start); });
  Lanes inner = lanes;
  const std::function<void(std::span<const int>)> loop_over = [&](std::span<const int> axes) {
    if (axes.empty()) {
      for (size_t lane = 0; const Value& term : values(x, inner)) {
        const Value& total = totals[lane++];
        body_.assign(total, combine(node.reduction(), node.dtype, total, term));
      }
      return;
    }
    const int64_t run = is_one_row && axes.size() == 1 ? 4 : 1;
    body_.loop(0, x->shape[axes[0]] / run, 1, [&](const Expr& counter) {
      for (int64_t lane = 0; Index& index : inner) index[axes[0]] = counter * run + lane++ % run;
      loop_over(axes.subspan(1));
    });
  };
  loop_over(reduced);
  return totals;
}

}  // namespace weft::kernels
