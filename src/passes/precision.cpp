#include "passes/precision.h"

#include <algorithm>

#include "ir/index.h"
#include "passes/passes.h"

namespace weft::passes {
namespace {

// A property of each node.
class NodeFlags {
 public:
  explicit NodeFlags(const Uses& uses) : flags_(uses.id_count()) {}
  bool operator()(const Node* node) const { return flags_[node->id]; }
  void set(const Node* node, bool value = true) { flags_[node->id] = value; }
  bool any(const Nodes& nodes) const { return std::ranges::any_of(nodes, std::cref(*this)); }

 private:
  std::vector<bool> flags_;
};

bool is_product(const Node& node) { return node.op == Op::matmul || node.op == Op::conv || node.op == Op::recurrent; }

// Sums, and the steps at which a norm or a softmax applies one to its own terms.
NodeFlags find_sums_and_norms(const Uses& uses) {
  NodeFlags found(uses), from_sum(uses);
  for (const Node* node : uses.nodes()) {
    if (!is_float(node->dtype)) continue;
    const auto is_spread_sum = [&](const Node* x) { return from_sum(x) && spreads(*x); };
    const bool is_norm = node->op == Op::elementwise && std::ranges::any_of(node->inputs, is_spread_sum);
    const bool is_step = is_view(*node) || node->op == Op::elementwise;
    from_sum.set(node, is_sum(*node) || (is_step && !is_norm && from_sum.any(node->inputs)));
    found.set(node, is_norm || is_sum(*node) || is_product(*node));
  }
  return found;
}

// The nodes between attention's two products.
NodeFlags find_scores(const std::vector<Group>& groups, const Uses& uses) {
  NodeFlags scores(uses);
  for (const Group& group : groups) {
    if (group.kind == Group::Kind::attention) scores.set(group.query_key);
  }
  for (const Node* node : uses.nodes()) {
    if (node->op != Op::matmul && scores.any(node->inputs)) scores.set(node);
  }
  return scores;
}

// Attention's scores stay f32: the Cast before its softmax and the NaN guard after it do not count as observers.
NodeFlags find_observed(const Uses& uses, const NodeFlags& scores, const Nodes& observed_roots) {
  const NodeFlags sums_and_norms = find_sums_and_norms(uses);
  NodeFlags observed(uses);
  for (const Node* root : observed_roots) observed.set(root, is_native_float(root->dtype));
  for (auto next = uses.nodes().rbegin(); next != uses.nodes().rend(); ++next) {
    const Node* node = *next;
    const bool is_exempt = scores(node) && (node->fn == Fn::strict_cast || node->fn == Fn::is_nan);
    if (observes(*node) ? is_exempt : !observed(node) || sums_and_norms(node)) continue;
    for (const Node* input : node->inputs) {
      if (is_native_float(input->dtype)) observed.set(input);
    }
  }
  return observed;
}

// Whether the node's result needs no rounding, whatever its inputs.
bool is_always_exact(const Node& node) {
  if (node.inputs.empty() || !is_native_float(node.dtype) || is_call_of(&node, Fn::bitcast)) return true;
  const DType source = node.inputs[0]->dtype;
  if (is_cast(&node) && !is_native_float(source)) return node.dtype == DType::f32 || bit_width(source) <= 8;
  return node.dtype == DType::f32 && (node.op != Op::elementwise || observes(node)) && !passes_values_on(node);
}

bool is_extreme(const Node& node) { return node.op == Op::reduce && !is_sum(node); }

// Values that a kernel uses while another copy of them is made: by a second kernel, or as the maximum of their row.
NodeFlags find_shared(const Uses& uses, const NodeFlags& stored) {
  constexpr uint32_t kSeveral = UINT32_MAX;
  std::vector<uint32_t> kernel_of(uses.id_count());
  NodeFlags shared(uses), meets_extreme(uses);
  for (auto next = uses.nodes().rbegin(); next != uses.nodes().rend(); ++next) {
    const Node* node = *next;
    const Nodes& users = uses.users(node);
    uint32_t& kernel = kernel_of[node->id];
    kernel = stored(node) || users.empty() ? node->id : kernel_of[users[0]->id];
    if (stored(node)) continue;
    for (const Node* user : users) {
      if (kernel_of[user->id] != kernel) kernel = kSeveral;
      if (is_extreme(*user) || (passes_values_on(*user) && meets_extreme(user))) meets_extreme.set(node);
    }
    shared.set(node, users.size() > 1 && (kernel == kSeveral || meets_extreme(node)));
  }
  return shared;
}

}  // namespace

bool observes(const Node& node) {
  if (node.op != Op::elementwise) return node.op == Op::sort || node.op == Op::suppress || node.op == Op::extremes;
  switch (node.fn) {
    case Fn::cast:
      return !is_float(node.dtype);
    case Fn::strict_cast:
    case Fn::bitcast:
    case Fn::floor:
    case Fn::ceil:
    case Fn::round:
    case Fn::rem:
    case Fn::is_nan:
    case Fn::equal:
    case Fn::less:
    case Fn::less_equal:
      return true;
    default:
      return false;
  }
}

bool passes_values_on(const Node& node) {
  if (node.op != Op::elementwise)
    return is_view(node) || is_extreme(node) || node.op == Op::pad || node.op == Op::concat || node.op == Op::gather;
  return node.fn == Fn::select || node.fn == Fn::min || node.fn == Fn::max || node.fn == Fn::neg ||
         node.fn == Fn::abs || (is_float_cast(&node) && node.dtype == DType::f32);
}

Nodes skip_unobserved_casts(const Nodes& roots) {
  const Uses uses(roots);
  if (std::ranges::none_of(uses.nodes(), is_lazy_narrowing)) return roots;
  const NodeFlags observed = find_observed(uses, NodeFlags(uses), {});
  return rewrite(roots, [&](const Node& node, const Nodes& inputs) {
    const bool widens_again = is_call_of(&node, Fn::cast) && node.dtype == DType::f32 && is_lazy_narrowing(inputs[0]);
    return widens_again && uses.only_user(node.inputs[0]) != nullptr && !observed(node.inputs[0])
               ? Value(inputs[0]->inputs[0])
               : Value();
  });
}

Precision choose_precision(const std::vector<Group>& groups, const Nodes& roots, bool roots_are_observed) {
  const Uses uses(roots);
  NodeFlags stored(uses), exact(uses), follows_product(uses);
  for (const Group& group : groups) {
    stored.set(group.root);
    for (const Node* cache : group.extended_caches) stored.set(cache);
  }
  const NodeFlags scores = find_scores(groups, uses),
                  observed = find_observed(uses, scores, roots_are_observed ? roots : Nodes());
  const NodeFlags shared = find_shared(uses, stored);
  Precision precision;
  for (const Node* node : uses.nodes()) {
    follows_product.set(node, is_product(*node) || follows_product.any(node->inputs));
    // After a product, the last bit of an f32 is noise.
    const bool matters = observed(node) && (node->dtype != DType::f32 || !follows_product(node));
    if (matters && node->dtype == DType::f32 && (is_call_of(node, Fn::div) || is_call_of(node, Fn::sqrt)))
      precision.precise.insert(node);
    exact.set(node);
    if (stored(node) || is_always_exact(*node)) continue;
    if (passes_values_on(*node) && std::ranges::all_of(node->inputs, std::cref(exact))) continue;
    exact.set(node, matters || is_rounding_cast(node) || (shared(node) && !scores(node)));
    if (exact(node)) precision.rounded.insert(node);
  }
  return precision;
}

}  // namespace weft::passes
