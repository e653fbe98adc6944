#include <algorithm>
#include <map>

#include "passes/rewrite/rewrites.h"
#include "passes/trace.h"

namespace weft::passes {
namespace {

// The pack is assembled by one kernel, which binds each member.
constexpr size_t kMaxSiblings = 4;
constexpr size_t kMaxFormulaSteps = 64;

struct Sibling {
  const Node* matmul;
  const Node* weight;
  const Node* result;                            // The matmul or its cast, or the last of the two steps below.
  const Node *scale = nullptr, *bias = nullptr;  // Each the same in every row.
};

// Whether `x` is a short formula of leaves and of nodes older than the siblings' input, so that it needs no sibling.
bool is_independent(const Node* x, const Node* input) {
  Nodes pending = {x};
  for (size_t steps = 0; !pending.empty(); ++steps) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node->inputs.empty() || node->id < input->id) continue;
    if (steps > kMaxFormulaSteps || (node->op != Op::elementwise && !is_view(*node))) return false;
    pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  return true;
}

// If all that happens to the sibling's result is `fn` with a row that repeats, takes that step and returns the row.
const Node* absorb(Sibling& sibling, Fn fn, const Uses& uses) {
  const Node* user = uses.only_user(sibling.result);
  if (user == nullptr || !is_call_of(user, fn)) return nullptr;
  const Node* row = user->inputs[user->inputs[0] == sibling.result ? 1 : 0];
  if (row == sibling.result) return nullptr;
  for (int axis = 0; axis + 1 < row->rank(); ++axis) {
    if (row->shape[axis] != 1 && !repeats_along(*row, axis)) return nullptr;
  }
  if (!is_independent(row, sibling.matmul->inputs[0])) return nullptr;
  sibling.result = user;
  return row;
}

Sibling describe(const Node* matmul, const Node* weight, const Uses& uses) {
  const Node* user = uses.only_user(matmul);
  const bool is_dequantized = is_integer(matmul->dtype) && user != nullptr && is_cast(user) && is_float(user->dtype);
  Sibling sibling{matmul, weight, is_dequantized ? user : matmul};
  sibling.scale = absorb(sibling, Fn::mul, uses);
  sibling.bias = absorb(sibling, Fn::add, uses);
  return sibling;
}

struct Family {
  std::vector<Sibling> siblings;
  Axes order;  // In which the weights are read. Empty for packed columns, which stay as they lie.
  Value pack;
};

// Keyed by the shared input, the order, the types of the weights and the results, and the bytes of a packed column.
using Families = std::map<std::tuple<uint32_t, Axes, DType, DType, int64_t>, Family>;

// The matrix that a right operand is an elementwise formula of, and the order in which it is read.
std::pair<const Node*, Axes> whole_matrix(const Node& operand) {
  const Value read = weight_behind(operand);
  if (!read) return {};
  const Node* b = read.node();
  const Node* weight = b->op == Op::view ? b->inputs[0] : b;
  const std::optional<Axes> order = b->op == Op::weight ? Axes{0, 1} : reading_order(*b);
  if (!order || weight->rank() != 2) return {};
  if (permute(weight, *order).shape() != Shape(b->shape.end() - 2, b->shape.end())) return {};
  if (broadcast(permute(weight, *order), b->shape).node() != b) return {};
  return {weight, *order};
}

// Whether elementwise steps combine the product with another of the same input. Their epilogue can then do that.
bool meets_sibling(const Node* product, const Uses& uses) {
  const auto followers = [&](const Node* start) {
    Nodes found = {start};
    for (size_t i = 0; i < found.size() && i < kMaxFormulaSteps; ++i) {
      std::ranges::copy_if(uses.users(found[i]), std::back_inserter(found),
                           [](const Node* user) { return user->op == Op::elementwise; });
    }
    return found;
  };
  const Nodes own = followers(product);
  return std::ranges::any_of(uses.users(product->inputs[0]), [&](const Node* other) {
    return other != product && other->op == Op::matmul &&
           std::ranges::find_first_of(own, followers(other)) != own.end();
  });
}

Families find_families(const Uses& uses, const Target& target) {
  Families families;
  for (const Node* node : uses.nodes()) {
    if (node->op != Op::matmul || uses.only_user(node->inputs[1]) == nullptr) continue;
    auto [weight, order] = whole_matrix(*node->inputs[1]);
    int64_t column_size = 0;
    if (weight == nullptr) {
      weight = packed_columns(*node->inputs[1]);
      if (weight == nullptr || meets_sibling(node, uses)) continue;
      column_size = weight->size().constant() / node->shape.back().hint();
    }
    if (uses.only_user(weight) == nullptr || !is_independent(node->inputs[1], node->inputs[0])) continue;

    const Sibling found = describe(node, weight, uses);
    auto& siblings = families[{node->inputs[0]->id, order, weight->dtype, found.result->dtype, column_size}].siblings;
    int64_t elements = weight->size().constant();
    for (const Sibling& sibling : siblings) elements += sibling.weight->size().constant();
    if (siblings.size() < kMaxSiblings && byte_size(weight->dtype, elements) <= segment_bytes(target.limits)) {
      siblings.push_back(found);
    }
  }
  return families;
}

Nodes inputs_at(const Nodes& nodes, size_t index) {
  Nodes inputs;
  for (const Node* node : nodes) inputs.push_back(node->inputs[index]);
  return inputs;
}

// Joins tensors without spelling out the axes along which all of them repeat.
Value concat_compactly(const Nodes& parts, int axis, const Shape& shape) {
  std::vector<Value> compact(parts.begin(), parts.end());
  for (int other = 0; other < parts[0]->rank(); ++other) {
    const auto repeats = [&](const Node* part) { return repeats_along(*part, other); };
    if (other == axis || !std::ranges::all_of(parts, repeats)) continue;
    for (Value& part : compact) part = slice(part, other, 0, 1);
  }
  return broadcast(concat(compact, axis), shape);
}

// Whether the parts differ in shape only along the axis, and have nothing outside it. Joined, they lie end to end.
bool lie_end_to_end(const Nodes& parts, int axis) {
  return std::ranges::all_of(parts, [&](const Node* part) {
    if (part->rank() != parts[0]->rank() || axis >= part->rank()) return false;
    Shape shape = parts[0]->shape;
    shape[axis] = part->shape[axis];
    return part->shape == shape && product(std::span(shape).first(axis)) == 1;
  });
}

// The concatenation of the parts. Where they are one formula of different operands, it is that formula of the joined
// operands, down to the family's weights, which are joined in memory.
Value joined(const Nodes& parts, int axis, const Family& family, WeightLayouts& weights) {
  const Node& first = *parts[0];
  Node whole = first;
  for (const Node* part : std::span(parts).subspan(1)) whole.shape[axis] = whole.shape[axis] + part->shape[axis];
  if (family.pack && std::ranges::equal(parts, family.siblings, {}, {}, &Sibling::weight) &&
      axis == family.order.back()) {
    return permute(family.pack, family.order);  // Of two axes, an order is its own inverse.
  }
  const auto is_new_weight = [&](const Node* x) { return x->op == Op::weight && std::ranges::count(parts, x) == 1; };
  if (std::ranges::all_of(parts, is_new_weight) && lie_end_to_end(parts, axis)) {
    if (const Value pack = weights.request(parts, consecutive_axes(first.rank()), axis)) return pack;
  }
  const bool are_alike = std::ranges::all_of(parts, [&](const Node* part) {
    return part->op == first.op && part->attributes == first.attributes &&
           std::ranges::equal(part->inputs, first.inputs, {}, &Node::dtype, &Node::dtype);
  });
  if (are_alike && first.op == Op::elementwise) {
    for (size_t i = 0; i < first.inputs.size(); ++i)
      whole.inputs[i] = joined(inputs_at(parts, i), axis, family, weights).node();
    return first.graph->add(std::move(whole));
  }
  if (are_alike && first.op == Op::reshape && lie_end_to_end(parts, axis)) {
    const Nodes sources = inputs_at(parts, 0);
    for (int inner = 0; inner < sources[0]->rank(); ++inner) {
      if (lie_end_to_end(sources, inner)) return reshape(joined(sources, inner, family, weights), whole.shape);
    }
  }
  if (are_alike && first.op == Op::view) {
    const Nodes sources = inputs_at(parts, 0);
    const int inner = first.view().axes[axis];
    if (inner < 0 && std::ranges::count(sources, sources[0]) == std::ssize(sources))
      return first.graph->add(std::move(whole));
    const auto shows_whole_axis = [&](const Node* part) {
      Shape shape = sources[0]->shape;
      shape[inner] = part->shape[axis];
      return part->inputs[0]->shape == shape && part->view().steps[axis] == 1 &&
             std::ranges::count(part->view().axes, inner) == 1;
    };
    if (inner >= 0 && std::ranges::all_of(parts, shows_whole_axis)) {
      whole.inputs[0] = joined(sources, inner, family, weights).node();
      return first.graph->add(std::move(whole));
    }
  }
  return concat_compactly(parts, axis, whole.shape);
}

// The merged product, over the graph as it was.
Value merge(const Family& family, WeightLayouts& weights) {
  const auto join_operands = [&](const auto& operand_of) {
    Nodes parts;
    for (const Sibling& sibling : family.siblings) parts.push_back(operand_of(sibling));
    return joined(parts, parts[0]->rank() - 1, family, weights);
  };
  const auto rows = [&](const Node* Sibling::* row, double neutral) {
    return join_operands([&](const Sibling& s) {
      return s.*row != nullptr ? s.*row
                               : broadcast(scalar(*s.matmul->graph, s.result->dtype, neutral), s.matmul->shape).node();
    });
  };
  const auto any_has = [&](const Node* Sibling::* row) { return std::ranges::any_of(family.siblings, row); };
  const bool in_int8 = std::ranges::all_of(family.siblings, [](const Sibling& s) { return allows_int8(*s.matmul); });
  Value result =
      matmul(family.siblings[0].matmul->inputs[0], join_operands([](const Sibling& s) { return s.matmul->inputs[1]; }),
             in_int8 ? Accuracy::int8 : Accuracy::full);
  result = cast(result, family.siblings[0].result->dtype);
  if (any_has(&Sibling::scale)) result = result * rows(&Sibling::scale, 1);
  return any_has(&Sibling::bias) ? result + rows(&Sibling::bias, 0) : result;
}

}  // namespace

Nodes merge_sibling_matmuls(const Nodes& roots, const RewriteContext& context) {
  const auto& [target, weights] = context;
  std::unordered_map<const Node*, const Node*> replacements;
  for (auto& [key, family] : find_families(Uses(roots), target)) {
    Nodes members;
    for (const Sibling& sibling : family.siblings) members.push_back(sibling.weight);
    family.order = std::get<Axes>(key);
    if (members.size() < 2) continue;
    if (!family.order.empty()) family.pack = weights.request(members, family.order, family.order.back());
    if (!family.order.empty() && !family.pack) continue;
    members[0]->graph->set_origin(family.siblings[0].matmul->origin);
    const Value merged = merge(family, weights);
    Dim column = 0;
    for (const Sibling& sibling : family.siblings) {
      replacements[sibling.result] = slice(merged, -1, column, sibling.matmul->shape.back()).node();
      column = column + sibling.matmul->shape.back();
    }
  }
  return substitute(roots, replacements);
}

}  // namespace weft::passes
