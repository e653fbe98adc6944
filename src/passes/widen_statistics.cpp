#include <algorithm>
#include <unordered_map>

#include "ir/index.h"
#include "passes/passes.h"

namespace weft::passes {
namespace {

bool is_half(DType type) { return is_float(type) && bit_width(type) < 32; }

class Widener {
 public:
  Value operator()(const Node& node, const Nodes& inputs) {
    if (!is_float(node.dtype) || inputs.empty()) return {};
    const bool is_sum =
        node.op == Op::reduce && (node.reduction == Reduction::sum || node.reduction == Reduction::product);
    if (is_sum) return keep(node, rebuild(node, {summand(inputs[0]).node()}, widened(node.dtype)));

    const auto is_statistic = [&](const Node* x) { return statistics_.contains(x); };
    const bool is_derived = (is_view(node) || (node.op == Op::elementwise && node.fn != Fn::bitcast)) &&
                            std::any_of(node.inputs.begin(), node.inputs.end(), is_statistic);
    if (!is_derived) return {};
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
