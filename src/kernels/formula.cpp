#include "kernels/formula.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "ir/build.h"
#include "ir/scalar_functions.h"
#include "kernels/memory.h"
#include "kernels/scalar_code.h"
#include "passes/inlining_costs.h"

namespace weft::kernels {
namespace {

template <class Function>
auto each(const Lanes& lanes, Function function) {
  std::vector<decltype(function(lanes[0]))> results;
  for (const Index& index : lanes) results.push_back(function(index));
  return results;
}

}  // namespace

void Formula::provide(const Node* node, Values values) {
  body_.shader().note_origin(*node);
  provided_[node] = rounded_if_needed(*node, std::move(values));
}

Values Formula::rounded_if_needed(const Node& node, Values values) {
  if (!job_.program.precision.rounded.contains(&node)) return values;
  for (std::string& value : values) value = body_.let(rounded(node.dtype, value));
  return values;
}

bool Formula::is_stored(const Node* node) const { return node != job_.group.root && job_.program.is_in_memory(node); }

std::optional<Formula::Addresses> Formula::addresses_of(const Node* node, const Lanes& lanes) const {
  if (is_stored(node)) {
    const TensorId tensor = job_.program.tensor_of(node, job_.target.limits);
    const auto address = [&](const Index& index) { return job_.program.tensors[tensor].address(index); };
    return Addresses(tensor, each(lanes, address));
  }
  const std::optional<passes::Span> span = passes::window_of(*node, job_.target.limits);
  if (!span) return std::nullopt;
  const auto address = [&](const Index& index) { return flatten(index_before(*node, index), node->inputs[0]->shape); };
  return Addresses(job_.program.window(*span, job_.target.limits), each(lanes, address));
}

Values Formula::values(const Node* node, const Lanes& lanes) {
  if (moves_words_) return words_holding(*node, lanes);
  if (const auto found = provided_.find(node); found != provided_.end()) {
    return found->second.size() == 1 ? Values(lanes.size(), found->second[0]) : found->second;
  }
  uint64_t hash = 0;
  for (const Index& index : lanes) {
    hash = mix(hash, index.size());
    for (const Expr& coordinate : index) hash = mix(hash, coordinate.hash());
  }
  const std::string key = format("%{} {}", node->id, hash);
  if (const Values* known = body_.recall(key)) return *known;

  Values result;
  if (const std::optional<Addresses> stored = addresses_of(node, lanes)) {
    result = load(body_, stored->first, stored->second);
  } else if (range_scalars_ == RangeScalars::read && job_.program.range_scalars.contains(node)) {
    result.assign(lanes.size(), body_.shader().extremes().scalar(node));
  } else {
    result = rounded_if_needed(*node, compute(*node, lanes));
  }
  body_.remember(key, result);
  return result;
}

std::optional<Values> Formula::half_words(const Node* node, const Lanes& lanes) {
  moves_words_ = can_move_words_ = true;
  const Values words = values(node, lanes);
  moves_words_ = false;
  return can_move_words_ ? std::optional(Values{words[0], words[2], words[4], words[6]}) : std::nullopt;
}

Values Formula::words_holding(const Node& node, const Lanes& lanes) {
  Values words(lanes.size(), "0u");
  const std::optional<Addresses> stored = addresses_of(&node, lanes);
  if (!stored) {
    if (passes::is_float_cast(&node) && node.dtype != DType::bf16) return values(node.inputs[0], lanes);
    if (is_view(node) || node.op == Op::pad || node.op == Op::concat || node.op == Op::gather)
      return compute(node, lanes);
    const std::optional<HostTensor> value = node.op == Op::constant ? uniform_value(&node) : std::nullopt;
    can_move_words_ &= value && value->real(0) == 0;
    return words;
  }
  const auto& [tensor, addresses] = *stored;
  const Expr& first = addresses[0];
  can_move_words_ &= node.dtype == DType::f16 && lanes.size() == 8 && first % 8 == 0;
  for (int lane = 1; can_move_words_ && lane < 8; ++lane) can_move_words_ = addresses[lane] == first + lane;
  if (!can_move_words_) return words;
  const std::string vector =
      body_.let(format("{}({})", body_.shader().accessor(tensor, Shader::Use::read4), body_.print(first / 8)));
  for (size_t lane = 0; lane < 8; ++lane) words[lane] = format("{}.{}", vector, "xyzw"[lane / 2]);
  return words;
}

void Formula::store_root(Lanes lanes, const Values& conditions) {
  for (const Node* view : job_.group.path) {
    for (Index& index : lanes) index = index_after(*view, index);
  }
  const Values results = values(job_.group.root, lanes);
  store(body_, job_.result,
        each(lanes, [&](const Index& index) { return job_.program.tensors[job_.result].address(index); }), results,
        conditions);
}

Values Formula::compute(const Node& node, const Lanes& lanes) {
  if (const std::optional<HostTensor> value = node.op == Op::constant ? uniform_value(&node) : std::nullopt) {
    return Values(lanes.size(), body_.let(literal(*value)));
  }
  if (!is_view(node) && !node.inputs.empty()) body_.shader().note_origin(node);
  switch (node.op) {
    case Op::iota:
      return each(lanes, [&](const Index& index) { return body_.let(format("i32({})", body_.print(index[0]))); });
    case Op::sizes:
      return size_elements(node, lanes);
    case Op::elementwise:
      return elementwise(node, lanes);
    case Op::reshape:
    case Op::view:
      return values(node.inputs[0], each(lanes, [&](const Index& index) { return index_before(node, index); }));
    case Op::pad:
    case Op::concat:
      return choose(node, lanes);
    case Op::gather:
      return gather(node, lanes);
    case Op::reduce:
      return reduce_serially(node, lanes);
    default:
      fail(ErrorKind::internal, "internal error: {} was fused into another kernel", name(node.op));
  }
}

Values Formula::elementwise(const Node& node, const Lanes& lanes) {
  std::vector<Values> inputs;
  for (const Node* input : node.inputs) inputs.push_back(values(input, lanes));
  if (passes::is_emulated(node) && node.fn != Fn::mul) return lane_by_lane(node, inputs);
  const bool is_precise = job_.program.precision.precise.contains(&node);
  Values results;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    Values operands;
    for (const Values& input : inputs) operands.push_back(input[lane]);
    results.push_back(body_.let(is_precise ? precise_call(node.fn, operands)
                                           : call(node.fn, node.inputs.back()->dtype, node.dtype, operands)));
  }
  return results;
}

// A loop, so that a long routine is inlined once.
Values Formula::lane_by_lane(const Node& node, const std::vector<Values>& inputs) {
  const std::string lane = body_.fresh_name();
  const size_t count = inputs[0].size();
  const auto array_of = [&](const Values& values) { return body_.var(format("array({})", join(values, ", "))); };
  const std::string results = array_of(inputs[0]);
  Values operands = {format("{}[{}]", results, lane)};
  if (inputs.size() > 1) operands.push_back(format("{}[{}]", array_of(inputs[1]), lane));
  body_.open(format("for (var {0} = 0; {0} < {1}; {0}++)", lane, count));
  body_.line(format("{} = {};", operands[0], call(node.fn, node.dtype, node.dtype, operands)));
  body_.close();
  Values values;
  for (size_t i = 0; i < count; ++i) values.push_back(body_.let(format("{}[{}]", results, i)));
  return values;
}

Values Formula::size_elements(const Node& node, const Lanes& lanes) {
  const auto element = [&](const Dim& size) {
    const std::string low = body_.let(body_.print(size));
    return node.dtype == DType::i64 ? format("vec2u({}, {})", low, body_.print(size / (int64_t{1} << 32)))
                                    : format("{}({})", register_type(node.dtype), low);
  };
  return each(lanes, [&](const Index& index) {
    const Expr position = flatten(index, node.shape);
    if (position.is_constant()) return body_.let(element(node.offsets[static_cast<size_t>(position.constant())]));
    std::string value = body_.let(element(node.offsets[0]));
    for (size_t i = 1; i < node.offsets.size(); ++i) {
      value = body_.let(format("select({}, {}, {} == {}u)", value, element(node.offsets[i]), body_.print(position), i));
    }
    return value;
  });
}

std::vector<Formula::Choice> Formula::choices(const Node& node, const Index& index) {
  std::vector<Choice> found;
  Index inner = index;
  if (node.op == Op::concat) {
    const int axis = node.axes[0];
    for (const Node* const& part : node.inputs) {
      const std::string condition = &part == &node.inputs.back() ? "true" : body_.less(inner[axis], part->shape[axis]);
      if (condition != "false") found.push_back({condition, part, inner});
      if (condition == "true") break;
      inner[axis] = inner[axis] - part->shape[axis];
    }
    return found;
  }
  const Node* x = node.inputs[0];
  Values conditions;
  for (int axis = 0; axis < node.rank(); ++axis) {
    inner[axis] = index[axis] - node.offsets[axis];
    if (node.offsets[axis] != 0) conditions.push_back(body_.less(-1, inner[axis]));
    if (node.offsets[axis] + x->shape[axis] != node.shape[axis])
      conditions.push_back(body_.less(inner[axis], x->shape[axis]));
  }
  std::erase(conditions, "true");
  if (conditions.empty()) return {{"true", x, inner}};
  if (std::count(conditions.begin(), conditions.end(), "false") == 0)
    found.push_back({"(" + join(conditions, ") & (") + ")", x, inner});
  found.push_back({"true", node.inputs[1], {}});
  return found;
}

// Lanes that face the same conditions take their branches together, and so keep their vector loads.
Values Formula::choose(const Node& node, const Lanes& lanes) {
  const std::vector<std::vector<Choice>> options =
      each(lanes, [&](const Index& index) { return choices(node, index); });
  Values results(lanes.size());
  for (size_t first = 0; first < lanes.size(); ++first) {
    if (!results[first].empty()) continue;
    std::vector<size_t> together;
    for (size_t lane = first; lane < lanes.size(); ++lane) {
      if (options[lane] == options[first]) together.push_back(lane);
    }
    const size_t branches = options[first].size();
    if (branches > 1) {
      for (const size_t lane : together)
        results[lane] = body_.var(format("{}()", register_type(moves_words_ ? DType::u32 : node.dtype)));
    }
    for (size_t branch = 0; branch < branches; ++branch) {
      const Choice& choice = options[first][branch];
      if (branches > 1)
        body_.open(branch + 1 == branches ? "else" : format("{}if ({})", branch == 0 ? "" : "else ", choice.condition));
      Lanes inner;
      for (const size_t lane : together) inner.push_back(options[lane][branch].index);
      const Values chosen = values(choice.node, inner);
      for (size_t i = 0; i < together.size(); ++i) {
        if (branches == 1) results[together[i]] = chosen[i];
        if (branches > 1) body_.line(format("{} = {};", results[together[i]], chosen[i]));
      }
      if (branches > 1) body_.close();
    }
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

Values Formula::gather(const Node& node, const Lanes& lanes) {
  const Node* data = node.inputs[0];
  Lanes sources(lanes.size());
  const bool moves_words = std::exchange(moves_words_, false);
  for (int axis = 0; axis < data->rank(); ++axis) {
    const Node* coordinate = node.inputs[axis + 1];
    const Dim& extent = data->shape[axis];
    const Node* source = coordinate->op == Op::view ? coordinate->inputs[0] : coordinate;
    const bool spans_axis = source->op == Op::iota && source->shape[0] == extent;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      const std::optional<Expr> known = as_index(coordinate, lanes[lane]);
      const bool is_safe = known && (spans_axis || (surely_nonnegative(*known) && surely_less(*known, extent)));
      sources[lane].push_back(
          is_safe ? *known : body_.clamped(format("u32(max({}, 0))", values(coordinate, lanes)[lane]), extent));
    }
  }
  moves_words_ = moves_words;
  return values(data, sources);
}

Values Formula::reduce_serially(const Node& node, Lanes lanes) {
  const Node* x = node.inputs[0];
  const std::string start = literal(neutral_element(node.reduction, node.dtype));
  const Values totals = each(lanes, [&](const Index& /*index*/) { return body_.var(start); });
  for (const int axis : node.axes) {
    const std::string counter = body_.fresh_name();
    body_.open(format("for (var {0} = 0u; {0} < {1}; {0}++)", counter, body_.print(x->shape[axis])));
    for (Index& index : lanes) index[axis] = Expr::variable(counter, x->shape[axis]);
  }
  const Values terms = values(x, lanes);
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    body_.line(format("{} = {};", totals[lane], combine(node.reduction, node.dtype, totals[lane], terms[lane])));
  for (size_t i = 0; i < node.axes.size(); ++i) body_.close();
  return totals;
}

}  // namespace weft::kernels
