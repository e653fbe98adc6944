// Computes at compile time what depends only on constants and shapes.
#include <algorithm>

#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/scalar_functions.h"
#include "ir/simplify.h"

namespace weft::ir {
namespace {

constexpr int64_t kMaxFoldedElements = 1 << 16;
constexpr int64_t kMaxSymbolicElements = 64;

using Elements = std::vector<Dim>;

bool all_constant(const std::vector<Dim>& dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_constant(); });
}

bool is_static_within(const Node& node, int64_t elements) {
  return is_static(node) && node.size().constant() <= elements;
}

// Broadcasts of constants and iotas stay formulas until something computes with them.
bool is_constant_view(const Node& node) {
  if (!is_static_within(node, kMaxFoldedElements)) return false;
  return node.op == Op::constant || node.op == Op::iota || (node.op == Op::view && is_constant_view(*node.inputs[0]));
}

const Node* fold_constants(const Node& node) {
  if (!is_static_within(node, kMaxFoldedElements) || is_product(node)) return nullptr;
  if (node.op == Op::view &&
      (node.inputs[0]->op != Op::constant || node.size().constant() > node.inputs[0]->size().hint()))
    return nullptr;
  if (!std::all_of(node.inputs.begin(), node.inputs.end(),
                   [](const Node* x) { return x->op == Op::constant || is_constant_view(*x); })) {
    return nullptr;
  }
  return constant(*node.graph, evaluate_node(node, evaluate(node.inputs, {}), {})).node();
}

std::optional<Dim> apply_to_sizes(Fn fn, const Dim& a, const Dim& b, const Dim& c) {
  switch (fn) {
    case Fn::neg:
      return -a;
    case Fn::abs:
      return is_less(a, 0) ? -a : a;
    case Fn::add:
      return a + b;
    case Fn::sub:
      return a - b;
    case Fn::mul:
      return a * b;
    case Fn::min:
      return smaller(a, b);
    case Fn::max:
      return larger(a, b);
    case Fn::equal:
      return Dim(is_equal(a, b) ? 1 : 0);
    case Fn::less:
      return Dim(is_less(a, b) ? 1 : 0);
    case Fn::less_equal:
      return Dim(is_at_most(a, b) ? 1 : 0);
    case Fn::select:
      return a == 0 ? c : b;
    case Fn::div:
    case Fn::rem:
      if (!is_less(0, b)) return std::nullopt;
      if (is_less(a, 0)) return fn == Fn::div ? -(-a / b) : -(-a % b);
      return fn == Fn::div ? a / b : a % b;
    default:
      return std::nullopt;
  }
}

Dim wrapped_to_int32(const Dim& size) {
  if (size.is_constant()) return static_cast<int32_t>(size.constant());
  if (is_at_most(INT32_MIN, size) && is_at_most(size, INT32_MAX)) return size;
  return (size - INT32_MIN) % (int64_t{1} << 32) + INT32_MIN;
}

std::optional<Elements> fold_elementwise(const Node& node, const std::vector<Elements>& in) {
  if (node.fn() == Fn::cast) return node.dtype == DType::boolean ? std::nullopt : std::optional(in[0]);
  Elements result;
  for (size_t i = 0; i < in[0].size(); ++i) {
    const std::optional<Dim> element =
        apply_to_sizes(node.fn(), in[0][i], in[std::min<size_t>(1, in.size() - 1)][i], in.back()[i]);
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

// Ops that only move elements are evaluated on the elements' positions in one list.
std::optional<Elements> fold_movement(const Node& node, const std::vector<Elements>& in) {
  Elements listed;
  std::vector<HostTensor> inputs;
  for (size_t i = 0; i < in.size(); ++i) {
    const bool is_coordinate = node.op == Op::gather && i > 0;
    if (is_coordinate && !all_constant(in[i])) return std::nullopt;
    std::vector<int64_t> values;
    for (const Dim& element : in[i]) {
      values.push_back(is_coordinate ? element.constant() : std::ssize(listed));
      listed.push_back(element);
    }
    inputs.push_back(HostTensor::from_integers(DType::i32, evaluate(node.inputs[i]->shape, {}), values));
  }
  Node on_positions = node;
  on_positions.dtype = DType::i32;
  const HostTensor positions = evaluate_node(on_positions, inputs, {});
  Elements result;
  for (int64_t i = 0; i < positions.size(); ++i) result.push_back(listed[static_cast<size_t>(positions.integer(i))]);
  return result;
}

std::optional<Elements> fold_total(const Node& node, const Elements& elements) {
  std::optional<Dim> total = elements[0];
  for (size_t i = 1; i < elements.size() && total; ++i)
    total = apply_to_sizes(combiner(node.reduction()), *total, elements[i], 0);
  return total ? std::optional(Elements{*total}) : std::nullopt;
}

const Node* fold_sizes(const Node& node) {
  const bool holds_sizes = node.dtype == DType::i64 || node.dtype == DType::i32 || node.dtype == DType::boolean;
  if (!holds_sizes || !is_static_within(node, kMaxSymbolicElements)) return nullptr;
  std::vector<Elements> in;
  for (const Node* input : node.inputs) {
    std::optional<Elements> elements =
        is_static_within(*input, kMaxSymbolicElements) ? known_elements(input) : std::nullopt;
    if (!elements) return nullptr;
    in.push_back(std::move(*elements));
  }
  if (std::all_of(in.begin(), in.end(), all_constant)) return nullptr;

  std::optional<Elements> result;
  if (node.op == Op::elementwise) result = fold_elementwise(node, in);
  if (node.op == Op::reduce && node.size() == 1) result = fold_total(node, in[0]);
  if (result && node.dtype == DType::i32) std::ranges::transform(*result, result->begin(), wrapped_to_int32);
  if (node.has(OpTraits::copies)) result = fold_movement(node, in);
  return result ? sizes(*node.graph, std::move(*result), evaluate(node.shape, {}), node.dtype).node() : nullptr;
}

}  // namespace

const Node* fold(const Node& node) {
  if (node.op == Op::sizes && all_constant(node.elements()))
    return constant(*node.graph, evaluate_node(node, {}, {})).node();
  if (node.inputs.empty()) return nullptr;
  const Node* folded = fold_constants(node);
  return folded != nullptr ? folded : fold_sizes(node);
}

std::optional<Elements> known_elements(Value x) {
  if (!is_integer(x.dtype()) && x.dtype() != DType::boolean) return std::nullopt;
  if (x.size() == 0) return Elements();
  if (x.node()->op == Op::sizes) return x.node()->elements();
  if (!is_constant_view(*x.node())) return std::nullopt;
  const HostTensor data = evaluate({x.node()}, {})[0];
  Elements elements;
  for (int64_t i = 0; i < data.size(); ++i) elements.emplace_back(data.integer(i));
  return elements;
}

std::optional<HostTensor> uniform_value(Value x) {
  const Node* node = x.node();
  // Views of such a constant are merged as they are made, so a long run of them leads to none.
  constexpr int kMaxViews = 8;
  for (int i = 0; i < kMaxViews && (node->op == Op::view || node->op == Op::reshape); ++i) node = node->inputs[0];
  if (node->op != Op::constant || node->data().size() == 0) return std::nullopt;
  for (int64_t i = 1; i < node->data().size(); ++i) {
    if (node->data().bits(i) != node->data().bits(0)) return std::nullopt;
  }
  HostTensor value(node->dtype, {});
  value.set_bits(0, node->data().bits(0));
  return value;
}

}  // namespace weft::ir
