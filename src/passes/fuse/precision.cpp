#include "passes/fuse/precision.h"

#include <algorithm>

#include "ir/index.h"
#include "ir/intervals.h"
#include "passes/rewrite/rewrites.h"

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

bool multiplies(const Node& node) { return is_product(node) || node.op == Op::recurrent || is_linear_recurrence(node); }

// Sums, and the steps at which a norm or a softmax applies one to its own terms.
NodeFlags find_sums_and_norms(const Uses& uses) {
  NodeFlags found(uses), from_sum(uses);
  for (const Node* node : uses.nodes()) {
    if (!is_float(node->dtype)) continue;
    const auto is_spread_sum = [&](const Node* x) { return from_sum(x) && spreads(*x); };
    const bool is_norm = node->op == Op::elementwise && std::ranges::any_of(node->inputs, is_spread_sum);
    const bool is_step = is_view(*node) || node->op == Op::elementwise;
    from_sum.set(node, is_sum(*node) || (is_step && !is_norm && from_sum.any(node->inputs)));
    found.set(node, is_norm || is_sum(*node) || multiplies(*node));
  }
  return found;
}

// The nodes between attention's two products.
NodeFlags find_scores(const Groups& groups, const Uses& uses) {
  NodeFlags scores(uses);
  for (const Group& group : groups) {
    if (group.kind == Group::Kind::attention) scores.set(group.attention.query_key);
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
    const bool is_exempt = scores(node) && (is_call_of(node, Fn::strict_cast) || is_call_of(node, Fn::is_nan));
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

// Whether `x` is a byte or a small constant, or with `may_subtract` the difference of two, seen through views.
bool is_byte(const Node* x, bool may_subtract = true, int depth = 0) {
  if (is_call_of(x, Fn::cast)) return is_integer(x->inputs[0]->dtype) && bit_width(x->inputs[0]->dtype) <= 8;
  if (x->op == Op::constant) return interval_of(x->data()).least >= -255 && interval_of(x->data()).most <= 255;
  const bool subtracts = may_subtract && is_call_of(x, Fn::sub);
  const auto holds = [&](const Node* input) { return is_byte(input, may_subtract && !subtracts, depth + 1); };
  return depth < kMaxPatternDepth && (subtracts || is_view(*x) || x->op == Op::pad) &&
         std::ranges::all_of(x->inputs, holds);
}

NodeSet find_float_products(const Uses& uses) {
  NodeSet products;
  NodeFlags is_only_converted(uses);
  const auto converts = [&](const Node* user) {
    if (is_cast(user)) return is_native_float(user->dtype);
    return (user->has(OpTraits::copies) || is_call_of(user, Fn::add)) && user->op != Op::gather &&
           is_only_converted(user);
  };
  for (auto next = uses.nodes().rbegin(); next != uses.nodes().rend(); ++next) {
    const Node* node = *next;
    if (node->dtype != DType::i32 || uses.is_root(node) || !std::ranges::all_of(uses.users(node), converts)) continue;
    is_only_converted.set(node);
    if (is_product(*node) && is_byte(node->inputs[0]) && is_byte(node->inputs[1])) products.insert(node);
  }
  return products;
}

}  // namespace

bool observes(const Node& node) {
  if (node.op != Op::elementwise) return node.has(OpTraits::orders);
  switch (node.fn()) {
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
  if (node.op != Op::elementwise) return node.has(OpTraits::copies) || is_extreme(node);
  return node.fn() == Fn::select || node.fn() == Fn::min || node.fn() == Fn::max || node.fn() == Fn::neg ||
         node.fn() == Fn::abs || (is_float_cast(&node) && node.dtype == DType::f32);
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

Precision choose_precision(const Groups& groups, const Nodes& roots, bool roots_are_observed) {
  const Uses uses(roots);
  NodeFlags stored(uses), exact(uses), follows_product(uses);
  for (const Group& group : groups) {
    stored.set(group.root);
    for (const Group::Output& output : group.outputs) stored.set(output.node);
    for (const Group& part : group.parts) stored.set(part.root);
  }
  const NodeFlags scores = find_scores(groups, uses),
                  observed = find_observed(uses, scores, roots_are_observed ? roots : Nodes());
  const NodeFlags shared = find_shared(uses, stored);
  Precision precision{.float_products = find_float_products(uses)};
  for (const Node* node : uses.nodes()) {
    follows_product.set(node, multiplies(*node) || follows_product.any(node->inputs));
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
