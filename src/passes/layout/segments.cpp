#include "passes/layout/segments.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace weft::passes {
namespace {

constexpr uint64_t kMaxPooledBytes = 1U << 19U;

bool are_settled(std::span<const Dim> sizes) { return std::ranges::all_of(sizes, is_settled); }

}  // namespace

Value chunk(Value x) {
  return x.graph().add({Op::chunk, x.dtype(), x.shape(), {x.node()}, LeafId{static_cast<uint32_t>(x.graph().size())}});
}

Value assemble(const std::vector<Value>& chunks, int axis) {
  Node node{.op = Op::assemble, .dtype = chunks[0].dtype(), .shape = chunks[0].shape(), .attributes = Axis{axis}};
  node.shape[axis] = 0;
  for (const Value& one : chunks) {
    node.shape[axis] = node.shape[axis] + one.dim(axis);
    node.inputs.push_back(one.node());
  }
  return chunks[0].graph().add(std::move(node));
}

Dim uniform_start(int64_t start, int64_t length) {
  const int64_t unit = std::gcd(std::gcd(start, length), 4);
  return Expr::parameter(start / unit) * unit;
}

bool is_settled(const Dim& size) {
  return std::ranges::all_of(size.terms(), [](const Term& term) {
    return std::ranges::all_of(term.factors, [](const AtomRef& factor) { return factor->owner == nullptr; });
  });
}

bool is_row_major(const Node& node) { return is_stored_leaf(node) || node.has(OpTraits::row_major); }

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
         node.data().words().size() <= std::min<uint64_t>(kMaxPooledBytes, segment_bytes(limits) / 256);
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
  const Node* tensor = shown->op == Op::reshape || shown->op == Op::chunk ? shown->inputs[0] : shown;
  if (!is_row_major(*tensor) || !are_settled(shown->shape) || !are_settled(view.shape) || !are_settled(view.offsets()))
    return std::nullopt;
  Index lowest(view.rank()), highest(view.rank());
  for (int axis = 0; axis < view.rank(); ++axis)
    (view.view().steps[axis] < 0 ? lowest : highest)[axis] = view.shape[axis] - 1;
  const auto address = [&](const Index& index) { return flatten(index_before(view, index), shown->shape).hint(); };
  return Span{tensor, address(lowest), address(highest)};
}

std::optional<Span> partial_span(const Node& view, const Limits& limits) {
  if (view.op != Op::view) return std::nullopt;
  const int64_t per_segment = elements_per_segment(view.dtype, limits);
  const int64_t elements = view.inputs[0]->size().hint();
  const std::optional<Span> span = elements > per_segment ? span_of_view(view) : std::nullopt;
  return span && span->segments(limits) < divide_up(elements, per_segment) ? span : std::nullopt;
}

ChunkPlaces::ChunkPlaces(const Nodes& inputs_first) {
  for (auto node = inputs_first.rbegin(); node != inputs_first.rend(); ++node) {
    if ((*node)->op != Op::assemble) continue;
    const Place* outer = find(*node);
    Place next = outer != nullptr ? *outer : Place{*node, Index((*node)->rank())};
    const int axis = (*node)->axis();
    for (const Node* chunk : (*node)->inputs) {
      places_.emplace(chunk, next);
      next.start[axis] = next.start[axis] + chunk->shape[axis];
    }
  }
}

const ChunkPlaces::Place* ChunkPlaces::find(const Node* node) const {
  const auto found = places_.find(node);
  return found != places_.end() ? &found->second : nullptr;
}

Span ChunkPlaces::span(const Node* chunk) const {
  const auto& [whole, start] = places_.at(chunk);
  Index last = start;
  for (int axis = 0; axis < chunk->rank(); ++axis) last[axis] = last[axis] + chunk->shape[axis] - 1;
  return {whole, flatten(start, whole->shape).hint(), flatten(last, whole->shape).hint()};
}

uint32_t ChunkPlaces::bindings(const Node* node, const Limits& limits) const {
  const std::optional<Span> some = find(node) != nullptr ? span(node) : partial_span(*node, limits);
  return some ? some->segments(limits) : segment_count(node->dtype, node->size(), limits);
}

uint32_t ChunkPlaces::bindings(const Node* root, const Nodes& operands, const Limits& limits) const {
  uint32_t own = bindings(root, limits), pool = 0;
  for (const Node* operand : operands) can_be_pooled(*operand, limits) ? pool = 1 : own += bindings(operand, limits);
  return own + pool;
}

std::vector<Nodes> operands_of(const Groups& groups, const Limits& limits) {
  NodeSet stored;
  for (const Group& group : groups) std::ranges::copy(group.results(), std::inserter(stored, stored.end()));
  std::vector<Nodes> operands;
  for (const Group& group : groups) {
    Nodes computed = group.results();
    NodeSet seen(computed.begin(), computed.end());
    Nodes& read = operands.emplace_back(computed.begin() + 1, computed.end());
    for (size_t i = 0; i < computed.size(); ++i) {
      for (const Node* input : computed[i]->inputs) {
        if (!seen.insert(input).second) continue;
        (stored.contains(input) || is_stored_leaf(*input) || partial_span(*input, limits) ? read : computed)
            .push_back(input);
      }
    }
  }
  return operands;
}

}  // namespace weft::passes
