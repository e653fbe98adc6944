#include "passes/storage.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"
#include "passes/range_scalars.h"

namespace weft::passes {
namespace {

constexpr uint64_t kMaxPooledBytes = 1U << 19U;

bool are_settled(const std::vector<Dim>& sizes) { return std::ranges::all_of(sizes, is_settled); }

}  // namespace

Value part(Value piece) {
  // A slot of its own keeps equal pieces apart.
  const auto slot = static_cast<uint32_t>(piece.graph().size());
  return piece.graph().add(
      {.op = Op::reshape, .dtype = piece.dtype(), .shape = piece.shape(), .inputs = {piece.node()}, .slot = slot});
}

Value assemble(const std::vector<Value>& pieces, int axis) {
  Node node{.op = Op::concat, .dtype = pieces[0].dtype(), .shape = pieces[0].shape(), .slot = 1, .axes = {axis}};
  node.shape[axis] = 0;
  for (const Value& piece : pieces) {
    node.shape[axis] = node.shape[axis] + piece.dim(axis);
    node.inputs.push_back(is_part(*piece.node()) ? piece.node() : part(piece).node());
  }
  return pieces[0].graph().add(std::move(node));
}

// It is spelled as a quotient by 1, which the algebra does not see through.
Dim uniform_start(int64_t start, int64_t length) {
  const int64_t unit = std::gcd(std::gcd(start, length), 4), value = start / unit;
  auto atom = std::make_shared<Atom>();
  atom->kind = Atom::Kind::quotient;
  atom->hash = mix(UINT64_MAX, static_cast<uint64_t>(value));
  atom->hint = value;
  atom->minimum = 0;
  atom->dividend = value;
  atom->divisor = 1;
  return Dim(std::move(atom)) * unit;
}

bool is_settled(const Dim& size) {
  return std::ranges::all_of(size.terms(), [](const Term& term) {
    return std::ranges::all_of(term.factors, [](const AtomRef& factor) { return factor->owner == nullptr; });
  });
}

bool is_row_major(const Node& node) {
  return is_stored_leaf(node) || is_assembly(node) || node.op == Op::scatter || node.op == Op::scan ||
         node.op == Op::sort;
}

int64_t elements_per_segment(DType type, const Limits& limits) {
  return static_cast<int64_t>(segment_bytes(limits) * 8 / bit_width(type));
}

uint32_t segment_count(DType type, const Dim& elements, const Limits& limits) {
  const auto per_segment = elements_per_segment(type, limits);
  if (is_at_most(elements, per_segment)) return 1;
  return static_cast<uint32_t>(std::min<int64_t>(fixed(ceil_div(elements, per_segment)), 1 << 20));
}

bool is_stored_leaf(const Node& node) {
  return node.op == Op::input || node.op == Op::weight || (node.op == Op::constant && !uniform_value(&node));
}

bool can_be_pooled(const Node& node, const Limits& limits) {
  return node.op == Op::constant &&
         node.data.words().size() <= std::min<uint64_t>(kMaxPooledBytes, segment_bytes(limits) / 256);
}

uint32_t Span::first_segment(const Limits& limits) const {
  return static_cast<uint32_t>(first / elements_per_segment(tensor->dtype, limits));
}

uint32_t Span::segments(const Limits& limits) const {
  return static_cast<uint32_t>(last / elements_per_segment(tensor->dtype, limits)) - first_segment(limits) + 1;
}

std::optional<Span> span_of_view(const Node& view) {
  if (view.op != Op::view) return std::nullopt;
  const Node* shown = view.inputs[0];
  const Node* tensor = shown->op == Op::reshape ? shown->inputs[0] : shown;
  if (!is_row_major(*tensor) || !are_settled(shown->shape) || !are_settled(view.shape) || !are_settled(view.offsets))
    return std::nullopt;
  Index lowest(view.rank()), highest(view.rank());
  for (int axis = 0; axis < view.rank(); ++axis) (view.steps[axis] < 0 ? lowest : highest)[axis] = view.shape[axis] - 1;
  const auto address = [&](const Index& index) { return flatten(index_before(view, index), shown->shape).hint(); };
  return Span{tensor, address(lowest), address(highest)};
}

std::optional<Span> window_of(const Node& view, const Limits& limits) {
  if (view.op != Op::view) return std::nullopt;
  const int64_t per_segment = elements_per_segment(view.dtype, limits);
  const int64_t elements = view.inputs[0]->size().hint();
  const std::optional<Span> span = elements > per_segment ? span_of_view(view) : std::nullopt;
  return span && span->segments(limits) < divide_up(elements, per_segment) ? span : std::nullopt;
}

Parts::Parts(const Nodes& inputs_first) {
  for (auto node = inputs_first.rbegin(); node != inputs_first.rend(); ++node) {
    if (!is_assembly(**node)) continue;
    const Place* outer = find(*node);
    Place next = outer != nullptr ? *outer : Place{*node, Index((*node)->rank())};
    const int axis = (*node)->axes[0];
    for (const Node* piece : (*node)->inputs) {
      places_.emplace(piece, next);
      next.start[axis] = next.start[axis] + piece->shape[axis];
    }
  }
}

const Parts::Place* Parts::find(const Node* node) const {
  const auto found = places_.find(node);
  return found != places_.end() ? &found->second : nullptr;
}

Span Parts::span(const Node* part) const {
  const auto& [whole, start] = places_.at(part);
  Index last = start;
  for (int axis = 0; axis < part->rank(); ++axis) last[axis] = last[axis] + part->shape[axis] - 1;
  return {whole, flatten(start, whole->shape).hint(), flatten(last, whole->shape).hint()};
}

uint32_t Parts::bindings(const Node* node, const Limits& limits) const {
  const std::optional<Span> some = find(node) != nullptr ? span(node) : window_of(*node, limits);
  return some ? some->segments(limits) : segment_count(node->dtype, node->size(), limits);
}

uint32_t Parts::bindings(const Node* root, const Nodes& operands, const Limits& limits) const {
  uint32_t own = bindings(root, limits), pool = 0;
  for (const Node* operand : operands) can_be_pooled(*operand, limits) ? pool = 1 : own += bindings(operand, limits);
  return own + pool;
}

std::vector<Nodes> operands_of(const std::vector<Group>& groups, const Limits& limits) {
  NodeSet stored;
  for (const Group& group : groups) stored.insert(group.root);
  std::vector<Nodes> operands;
  for (const Group& group : groups) {
    Nodes& read = operands.emplace_back();
    Nodes computed = {group.root};
    NodeSet seen;
    for (size_t i = 0; i < computed.size(); ++i) {
      for (const Node* input : computed[i]->inputs) {
        if (!seen.insert(input).second) continue;
        (stored.contains(input) || is_stored_leaf(*input) || window_of(*input, limits) ? read : computed)
            .push_back(input);
      }
    }
  }
  return operands;
}

}  // namespace weft::passes
