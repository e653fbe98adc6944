#include <algorithm>
#include <map>

#include "passes/passes.h"

namespace weft::passes {
namespace {

// The pack is assembled by one kernel, which binds each member.
constexpr size_t kMaxSiblings = 4;

struct Sibling {
  const Node* matmul;
  const Node* weight;
  const Node* result;  // The matmul, or the addition of its bias.
  Value bias;
};

// The stored vector that `x` repeats for every row, if that is what it is.
Value as_bias(const Node* x) {
  const Node* source = x->op == Op::view ? x->inputs[0] : x;
  if ((source->op != Op::constant && source->op != Op::weight) || source->size() != x->shape.back()) return {};
  const Value vector = reshape(source, {x->shape.back()});
  return broadcast(vector, x->shape).node() == x ? vector : Value();
}

Sibling describe(const Node* matmul, const Node* weight, const Uses& uses) {
  const Node* user = uses.only_user(matmul);
  if (user == nullptr || !is_call_of(user, Fn::add)) return {matmul, weight, matmul, {}};
  const Value bias = as_bias(user->inputs[user->inputs[0] == matmul ? 1 : 0]);
  return {matmul, weight, bias ? user : matmul, bias};
}

struct Family {
  std::vector<Sibling> siblings;
  Value pack;
  Value merged;
};

// Keyed by the shared input and the order in which the weights are read.
using Families = std::map<std::pair<uint32_t, Axes>, Family>;

Families find_families(const Uses& uses, const Target& target) {
  Families families;
  for (const Node* node : uses.nodes()) {
    if (node->op != Op::matmul) continue;
    const Node* b = node->inputs[1];
    const Node* weight = b->op == Op::view ? b->inputs[0] : b;
    const std::optional<Axes> order = b->op == Op::weight ? Axes{0, 1} : reading_order(*b);
    if (!order || weight->rank() != 2 || uses.only_user(weight) == nullptr) continue;
    if (permute(weight, *order).shape() != Shape(b->shape.end() - 2, b->shape.end())) continue;
    if (broadcast(permute(weight, *order), b->shape).node() != b || uses.only_user(b) == nullptr) continue;

    std::vector<Sibling>& siblings = families[{node->inputs[0]->id, *order}].siblings;
    int64_t elements = weight->size().constant();
    for (const Sibling& sibling : siblings) elements += sibling.weight->size().constant();
    if (siblings.size() < kMaxSiblings && byte_size(weight->dtype, elements) <= segment_bytes(target.limits)) {
      siblings.push_back(describe(node, weight, uses));
    }
  }
  return families;
}

Value merge(const Family& family, Value input) {
  std::vector<Value> biases;
  for (const Sibling& sibling : family.siblings) {
    biases.push_back(sibling.bias ? sibling.bias : broadcast(scalar(input.graph(), input.dtype(), 0), {sibling.matmul->shape.back()}));
  }
  const bool has_bias = std::any_of(family.siblings.begin(), family.siblings.end(), [](const Sibling& s) { return bool(s.bias); });
  const Value products = matmul(input, family.pack);
  return has_bias ? products + concat(biases, 0) : products;
}

}  // namespace

Nodes merge_sibling_matmuls(const Nodes& roots, const Target& target, WeightLayouts& weights) {
  Families families = find_families(Uses(roots), target);
  std::unordered_map<const Node*, Family*> by_matmul;
  std::unordered_map<const Node*, std::pair<Family*, Dim>> by_result;
  for (auto& [key, family] : families) {
    Nodes members;
    for (const Sibling& sibling : family.siblings) members.push_back(sibling.weight);
    family.pack = members.size() > 1 ? weights.request(members, key.second) : Value();
    if (!family.pack) continue;
    Dim column = 0;
    for (const Sibling& sibling : family.siblings) {
      by_matmul[sibling.matmul] = &family;
      by_result[sibling.result] = {&family, column};
      column = column + sibling.matmul->shape.back();
    }
  }
  return rewrite(roots, [&](const Node& node, const Nodes& inputs) {
    if (const auto found = by_matmul.find(&node); found != by_matmul.end() && !found->second->merged) {
      found->second->merged = merge(*found->second, inputs[0]);
    }
    const auto found = by_result.find(&node);
    return found == by_result.end() ? Value() : slice(found->second.first->merged, -1, found->second.second, node.shape.back());
  });
}

}  // namespace weft::passes
