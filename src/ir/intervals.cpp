#include "ir/intervals.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_set>

#include "ir/scalar_functions.h"

namespace weft::ir {
namespace {

constexpr Interval kAnything = {-INFINITY, INFINITY}, kNoValue = {INFINITY, -INFINITY};

Interval hull(Interval a, Interval b) { return {std::min(a.least, b.least), std::max(a.most, b.most)}; }

template <class Integer>
Interval scan_integers(const HostTensor& data) {
  Integer least = std::numeric_limits<Integer>::max(), most = std::numeric_limits<Integer>::min();
  const std::span<const std::byte> bytes = data.bytes();
  for (size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
    Integer element = 0;
    std::memcpy(&element, bytes.data() + at, sizeof element);
    least = std::min(least, element);
    most = std::max(most, element);
  }
  return {static_cast<double>(least), static_cast<double>(most)};
}

// Of a function that is monotone in each operand.
template <class Function>
Interval at_corners(Interval a, Interval b, Function function) {
  Interval result = kNoValue;
  for (const double value :
       {function(a.least, b.least), function(a.least, b.most), function(a.most, b.least), function(a.most, b.most)}) {
    if (std::isnan(value)) return kAnything;
    result = hull(result, {value, value});
  }
  return result;
}

// Bounds on the real result of a scalar function.
Interval before_rounding(const Node& node, Interval a, Interval b) {
  const auto real = scalar_function(node.fn()).real;
  switch (node.fn()) {
    case Fn::cast:
    case Fn::strict_cast:
      return node.dtype == DType::boolean ? kAnything : a;
    case Fn::abs:
      return {std::max({a.least, -a.most, 0.0}), std::max(-a.least, a.most)};
    case Fn::neg:
    case Fn::exp:
    case Fn::log:
    case Fn::sqrt:
    case Fn::tanh:
    case Fn::floor:
    case Fn::ceil:
    case Fn::round:
    case Fn::add:
    case Fn::sub:
    case Fn::mul:
    case Fn::min:
    case Fn::max:
      return at_corners(a, b, real);
    case Fn::div:
    case Fn::precise_div:
      return b.least > 0 || b.most < 0 ? at_corners(a, b, real) : kAnything;
    case Fn::rem: {
      const double largest = std::max({-b.least, b.most, 1.0}) - (is_float(node.dtype) ? 0 : 1);
      return {std::clamp(a.least, -largest, 0.0), std::clamp(a.most, 0.0, largest)};
    }
    case Fn::bit_and:
      return a.least >= 0 ? Interval{0, a.most} : b.least >= 0 ? Interval{0, b.most} : kAnything;
    default:
      return kAnything;
  }
}

// Integers truncate, and may have wrapped if they leave their type or what a double counts exactly.
Interval as_integers(Interval bounds, DType type) {
  const Interval all = interval_of(type);
  bounds = {std::trunc(bounds.least), std::trunc(bounds.most)};
  return bounds.least >= std::max(all.least, -0x1p53) && bounds.most <= std::min(all.most, 0x1p53) ? bounds : all;
}

// Leaves room for a kernel's rounding, which cannot pass a whole number unless the function is approximated.
Interval as_floats(Interval bounds, DType type, bool is_approximated) {
  const double precision = type == DType::bf16 ? 0x1p-7 : type == DType::f16 ? 0x1p-10 : 0x1p-20;
  const double largest = type == DType::f16 ? 65504 : 0x1p127;
  const auto outwards = [&](double end, double direction) {
    if (std::abs(end) > largest) return end * direction > 0 ? direction * INFINITY : std::copysign(largest, end);
    if (!is_approximated && end == std::trunc(end) && std::abs(end) * precision <= 2) return end;
    return end + direction * std::abs(end) * precision;
  };
  return {outwards(bounds.least, -1), outwards(bounds.most, 1)};
}

Interval of_function(const Node& node, Interval a, Interval b) {
  const Interval bounds = before_rounding(node, a, b);
  const Fn fn = node.fn();
  if (fn == Fn::min || fn == Fn::max) return bounds;
  if (!is_float(node.dtype)) return as_integers(bounds, node.dtype);
  return as_floats(bounds, node.dtype, fn == Fn::div || fn == Fn::exp || fn == Fn::log || fn == Fn::sqrt);
}

bool is_ordering(const Node& node) {
  return node.op == Op::elementwise && (node.fn() == Fn::less || node.fn() == Fn::less_equal);
}

bool only_chooses(Reduction how) { return how != Reduction::sum && how != Reduction::product; }

// The nodes whose bounds decide this one's.
Nodes bounding_operands(const Node& node) {
  const Nodes& in = node.inputs;
  if (node.dtype == DType::boolean) return {};
  switch (node.op) {
    case Op::elementwise:
      if (node.fn() != Fn::select) return in;
      return is_ordering(*in[0]) ? Nodes{in[1], in[2], in[0]->inputs[0], in[0]->inputs[1]} : Nodes{in[1], in[2]};
    case Op::reshape:
    case Op::view:
    case Op::pad:
    case Op::concat:
      return in;
    case Op::gather:
      return {in[0]};
    case Op::scatter:
      return only_chooses(node.reduction()) ? Nodes{in[0], in[1]} : Nodes();
    case Op::reduce:
    case Op::scan:
      return only_chooses(node.reduction()) || (node.reduction() == Reduction::sum && is_integer(node.dtype)) ? in
                                                                                                              : Nodes();
    default:
      return {};
  }
}

// Whether the bounds depend on the call other than through the operands.
bool varies_itself(const Node& node) {
  const auto is_symbolic = [](const Shape& sizes) { return !std::ranges::all_of(sizes, &Dim::is_constant); };
  if (node.op == Op::iota || node.op == Op::sort) return is_symbolic(node.shape);
  if (node.op == Op::reduce || node.op == Op::scan)
    return node.reduction() == Reduction::sum && is_symbolic(node.inputs[0]->shape);
  return node.op == Op::sizes || (node.op == Op::input && is_integer(node.dtype));
}

// The roots and all that bounds them, inputs first. `descends` says which nodes to look behind.
Nodes bounding_closure(Nodes waiting, const std::function<bool(const Node*)>& descends) {
  std::unordered_set<const Node*> seen;
  Nodes found;
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (!seen.insert(node).second) continue;
    found.push_back(node);
    if (descends(node)) std::ranges::copy(bounding_operands(*node), std::back_inserter(waiting));
  }
  std::ranges::sort(found, {}, &Node::id);
  return found;
}

}  // namespace

Interval interval_of(DType type) {
  if (type == DType::boolean) return {0, 1};
  if (!is_integer(type)) return kAnything;
  const double count = std::ldexp(1.0, bit_width(type));
  return is_signed(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval interval_of(const HostTensor& data) {
  if (data.size() == 0) return {0, 0};
  if (data.dtype() == DType::i64) return scan_integers<int64_t>(data);
  if (data.dtype() == DType::i32) return scan_integers<int32_t>(data);
  Interval bounds = kNoValue;
  for (int64_t i = 0; i < data.size(); ++i) {
    const double element = data.real(i);
    if (std::isnan(element)) return kAnything;
    bounds = hull(bounds, {element, element});
  }
  return bounds;
}

Intervals::Intervals(const Nodes& roots, std::span<const int64_t> symbols, const Leaves& leaves) {
  for (const Node* node : bounding_closure(roots, [](const Node*) { return true; })) {
    const Interval bounds = compute(*node, symbols, leaves);
    // Giving up on these for good keeps a network's activations out of each call's work.
    const bool is_hopeless = bounds.least == -INFINITY && bounds.most == INFINITY;
    const auto operand_varies = [&](const Node* operand) { return varies(operand); };
    const bool may_change =
        !is_hopeless && (varies_itself(*node) || std::ranges::any_of(bounding_operands(*node), operand_varies));
    entries_[node] = {bounds, may_change};
    if (may_change) varying_.push_back(node);
  }
}

void Intervals::keep(const Nodes& roots) {
  varying_ = bounding_closure(roots, [&](const Node* node) { return varies(node); });
  std::erase_if(varying_, [&](const Node* node) { return !varies(node); });
}

void Intervals::update(std::span<const int64_t> symbols, const Leaves& leaves) {
  for (const Node* node : varying_) entries_.at(node).bounds = compute(*node, symbols, leaves);
}

Interval Intervals::compute(const Node& node, std::span<const int64_t> symbols, const Leaves& leaves) const {
  const auto value = [&](const Dim& size) { return static_cast<double>(size.evaluate(symbols)); };
  if (node.op == Op::input || node.op == Op::weight) return leaves(node).value_or(interval_of(node.dtype));
  if (node.op == Op::constant) return interval_of(node.data());
  if (node.op == Op::iota || node.op == Op::sort) return {0, value(node.shape.back()) - 1};
  Interval bounds = kNoValue;
  if (node.op == Op::sizes) {
    for (const Dim& element : node.elements()) bounds = hull(bounds, {value(element), value(element)});
    return leaves(node).value_or(as_integers(bounds, node.dtype));
  }

  const Nodes operands = bounding_operands(node);
  if (operands.empty()) return interval_of(node.dtype);
  if (node.op == Op::elementwise)
    return node.fn() == Fn::select ? of_select(node) : of_function(node, of(operands.front()), of(operands.back()));
  for (const Node* operand : operands) bounds = hull(bounds, of(operand));
  if ((node.op != Op::reduce && node.op != Op::scan) || node.reduction() != Reduction::sum) return bounds;

  double terms = node.op == Op::scan ? value(node.shape.back()) : 1;
  for (size_t i = 0; node.op == Op::reduce && i < node.reduced_axes().size(); ++i)
    terms *= value(operands[0]->shape[node.reduced_axes()[i]]);
  const Interval total = {bounds.least * terms, bounds.most * terms};
  return as_integers(node.op == Op::scan ? hull(bounds, total) : total, node.dtype);
}

// This is what bounds `where(i < 0, i + n, i)`, and the buckets of relative positions.
Interval Intervals::of_select(const Node& node) const {
  constexpr int kMaxSteps = 48;
  const Node& condition = *node.inputs[0];
  if (!is_ordering(condition)) return hull(of(node.inputs[1]), of(node.inputs[2]));
  Interval result = kNoValue;
  for (const bool holds : {true, false}) {
    // In this branch, `low` is at least `gap` below `high`.
    const Node *low = condition.inputs[holds ? 0 : 1], *high = condition.inputs[holds ? 1 : 0];
    const double gap = is_integer(low->dtype) && (condition.fn() == Fn::less) == holds ? 1 : 0;
    if (of(low).least > of(high).most - gap) continue;
    Assumption below{low, {of(low).least, std::min(of(low).most, of(high).most - gap)}, kMaxSteps};
    Assumption above{high, {std::max(of(high).least, of(low).least + gap), of(high).most}, kMaxSteps};
    const Interval a = assuming(node.inputs[holds ? 1 : 2], below), b = assuming(node.inputs[holds ? 1 : 2], above);
    result = hull(result, {std::max(a.least, b.least), std::min(a.most, b.most)});
  }
  return result.least <= result.most ? result : interval_of(node.dtype);
}

Interval Intervals::assuming(const Node* node, Assumption& assumption) const {
  if (node == assumption.node) return assumption.bounds;
  // Only an elementwise node is sure to read the element that the condition saw.
  if (node->op != Op::elementwise || node->fn() == Fn::select || node->dtype == DType::boolean ||
      node->id < assumption.node->id || assumption.steps_left-- <= 0)
    return of(node);
  const Interval a = assuming(node->inputs[0], assumption);
  return of_function(*node, a, node->inputs.size() == 1 ? a : assuming(node->inputs[1], assumption));
}

}  // namespace weft::ir
