#include <algorithm>
#include <unordered_map>

#include "ir/index.h"
#include "passes/passes.h"

namespace weft::passes {
namespace {

bool is_half(DType type) { return is_float(type) && bit_width(type) < 32; }

// The f32 value that `x` was rounded from, through any views, if it was.
Value before_rounding(const Node* x, int depth = 0) {
  if (is_float_cast(x)) return is_half(x->dtype) && x->inputs[0]->dtype == DType::f32 ? x->inputs[0] : nullptr;
  const Value source = is_view(*x) && depth < kMaxPatternDepth ? before_rounding(x->inputs[0], depth + 1) : Value();
  return source ? rebuild(*x, {source.node()}, DType::f32) : Value();
}

class Widener {
 public:
  Value operator()(const Node& node, const Nodes& inputs) {
    if (!is_float(node.dtype) || inputs.empty()) return {};
    const bool is_sum =
        node.op == Op::reduce && (node.reduction == Reduction::sum || node.reduction == Reduction::product);
    if (is_sum) return keep(node, rebuild(node, {summand(inputs[0]).node()}, widened(node.dtype)));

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
    const Value wide = rebuild(node, std::move(wide_inputs), widened(node.dtype));
    // Once a statistic has met the data again, as in x / deviation, the result fits the narrow type.
    const auto is_data = [&](const Node* x) { return !is_statistic(x) && !is_broadcast_scalar(x); };
    return std::any_of(node.inputs.begin(), node.inputs.end(), is_data) ? cast(wide, node.dtype) : keep(node, wide);
  }

 private:
  static DType widened(DType type) { return is_half(type) ? DType::f32 : type; }
  static Value widen(Value x) { return cast(x, widened(x.dtype())); }
  static bool is_broadcast_scalar(const Node* x) { return (is_view(*x) ? x->inputs[0] : x)->size() == 1; }

  bool is_statistic(const Node* x) const { return statistics_.contains(x); }

  bool is_derived(const Node& node) const {
    return (is_view(node) || (node.op == Op::elementwise && node.fn != Fn::bitcast)) &&
           std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Node* x) { return is_statistic(x); });
  }

  static Value summand(const Node* x) {
    const Node* term = is_float_cast(x) ? x->inputs[0] : x;
    if (!is_half(term->dtype) || !is_call_of(term, Fn::mul)) return widen(x);
    return cast(widen(term->inputs[0]) * widen(term->inputs[1]), widened(x->dtype));
  }

  Value keep(const Node& node, Value wide) {
    statistics_[&node] = wide;
    return cast(wide, node.dtype);
  }

  std::unordered_map<const Node*, Value> statistics_;  // The wide forms of sums and of what derives from them alone.
};

}  // namespace

Nodes widen_statistics(const Nodes& roots) { return rewrite(roots, Widener()); }

}  // namespace weft::passes
