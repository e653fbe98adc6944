#include <algorithm>
#include <unordered_map>

#include "ir/index.h"
#include "passes/fuse/precision.h"
#include "passes/rewrite/rewrites.h"

namespace weft::passes {
namespace {

// The f32 value that `x` was rounded from, through any views, if it was.
Value before_rounding(const Node* x, int depth = 0) {
  if (is_lazy_narrowing(x)) return x->inputs[0];
  const Value source = is_view(*x) && depth < kMaxPatternDepth ? before_rounding(x->inputs[0], depth + 1) : Value();
  return source ? rebuild(*x, {source.node()}, DType::f32) : Value();
}

// Whether the node can work on the wide form of a statistic.
bool takes_wide(const Node& node) {
  return is_float(node.dtype) && (is_sum(node) || is_view(node) || (node.op == Op::elementwise && !observes(node)));
}

// The tensors that some reader sees rounded. A tensor has one value, so their other readers must too.
NodeSet find_seen_narrow(const Uses& uses) {
  NodeSet seen;
  for (auto node = uses.nodes().rbegin(); node != uses.nodes().rend(); ++node) {
    const auto sees_narrow = [&](const Node* user) {
      return takes_wide(*user) ? passes_values_on(*user) && seen.contains(user) : !is_call_of(user, Fn::below);
    };
    if (is_16_bit_float((*node)->dtype) && std::ranges::any_of(uses.users(*node), sees_narrow)) seen.insert(*node);
  }
  return seen;
}

class Widener {
 public:
  explicit Widener(const Nodes& roots) : uses_(roots), seen_narrow_(find_seen_narrow(uses_)) {}

  Value operator()(const Node& node, const Nodes& inputs) {
    if (!is_float(node.dtype) || inputs.empty()) return {};
    if (is_sum(node))
      return keep(node, rebuild(node, {summand(node.inputs[0], inputs[0]).node()}, at_least_f32(node.dtype)));

    if (!is_derived(node) && is_call_of(&node, Fn::div)) {
      // Two numbers too small for f16, such as the parts of a quiet bin in a spectrum, still have a ratio.
      const Value dividend = before_rounding(inputs[0]);
      const Value divisor = before_rounding(inputs[1]);
      return dividend && divisor ? cast(dividend / divisor, node.dtype) : Value();
    }
    if (!is_derived(node)) return {};
    Nodes wide_inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      wide_inputs.push_back((is_statistic(node.inputs[i]) ? statistics_[node.inputs[i]] : widen(inputs[i])).node());
    }
    const Value wide = rebuild(node, std::move(wide_inputs), at_least_f32(node.dtype));
    // Once a statistic has met the data again, as in x / deviation, the result fits the narrow type.
    const auto is_data = [&](const Node* x) { return !is_statistic(x) && !is_broadcast_scalar(x); };
    return std::any_of(node.inputs.begin(), node.inputs.end(), is_data) ? cast(wide, node.dtype) : keep(node, wide);
  }

 private:
  static Value widen(Value x) { return cast(x, at_least_f32(x.dtype())); }
  static bool is_broadcast_scalar(const Node* x) { return (is_view(*x) ? x->inputs[0] : x)->size() == 1; }

  bool is_statistic(const Node* x) const { return statistics_.contains(x); }

  bool is_derived(const Node& node) const {
    return takes_wide(node) &&
           std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Node* x) { return is_statistic(x); });
  }

  // Products that only a sum reads are part of it. So are a norm's squares, even behind a Cast.
  Value summand(const Node* old, const Node* x) const {
    const Node* term = is_float_cast(x) ? x->inputs[0] : x;
    if (!is_16_bit_float(term->dtype) || !is_call_of(term, Fn::mul)) return widen(x);
    const bool is_private =
        uses_.only_user(old) != nullptr && (!is_float_cast(old) || uses_.only_user(old->inputs[0]) != nullptr);
    const bool is_square = term->inputs[0] == term->inputs[1];
    if (!is_square && (!is_private || is_call_of(x, Fn::strict_cast))) return widen(x);
    return widen(term->inputs[0]) * widen(term->inputs[1]);
  }

  Value keep(const Node& node, Value wide) {
    if (!seen_narrow_.contains(&node)) statistics_[&node] = wide;
    return cast(wide, node.dtype);
  }

  Uses uses_;
  NodeSet seen_narrow_;
  std::unordered_map<const Node*, Value> statistics_;  // The wide forms of sums and of what derives from them alone.
};

}  // namespace

Nodes widen_statistics(const Nodes& roots) { return rewrite(roots, Widener(roots)); }

}  // namespace weft::passes
