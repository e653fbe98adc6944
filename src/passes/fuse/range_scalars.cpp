#include "passes/fuse/range_scalars.h"

#include <algorithm>

#include "ir/index.h"

namespace weft::passes {
namespace {

// Every kernel that needs a scalar repeats its formula.
constexpr int kMaxSteps = 256;
constexpr int64_t kMaxPrologueRows = 64;

bool is_dynamically_quantized(const Node* x, const NodeSet& range_scalars) {
  while (is_rearrangement(*x) || is_float_cast(x)) x = x->inputs[0];
  return is_call_of(x, Fn::sub) && x->inputs[1]->op == Op::view && range_scalars.contains(x->inputs[1]->inputs[0]);
}

bool is_one_matrix(const Node& b) {
  for (int axis = 0; axis + 2 < b.rank(); ++axis) {
    if (b.shape[axis] != 1 && !repeats_along(b, axis)) return false;
  }
  return true;
}

}  // namespace

NodeSet find_range_scalars(const Nodes& inputs_first) {
  NodeSet scalars;
  std::unordered_map<const Node*, int> steps;
  const auto is_from_range = [&](const Node* x) { return x->op == Op::extremes || scalars.contains(x); };
  const auto is_known = [&](const Node* x) { return is_from_range(x) || uniform_value(x); };
  for (const Node* node : inputs_first) {
    if ((node->op != Op::elementwise && !is_view(*node)) || std::ranges::none_of(node->inputs, is_from_range)) continue;
    if (node->size() != 1 || !std::ranges::all_of(node->inputs, is_known)) continue;
    int count = 1;
    for (const Node* input : node->inputs) count += steps[input];
    steps[node] = count;
    if (count <= kMaxSteps) scalars.insert(node);
  }
  return scalars;
}

bool quantizes_in_prologue(const Node& matmul, const NodeSet& range_scalars, const DeviceModel& device) {
  const Node &a = *matmul.inputs[0], &b = *matmul.inputs[1];
  if (matmul.op != Op::matmul || (matmul.dtype != DType::f32 && matmul.dtype != DType::i32) ||
      !is_dynamically_quantized(&a, range_scalars) || !is_one_matrix(b))
    return false;
  const Dim rows = product(Shape(a.shape.begin(), a.shape.end() - 1));
  const Dim products = (rows.is_constant() ? rows : kMaxPrologueRows) * a.shape.back() * b.shape.back();
  return products.is_constant() && products.constant() <= device.dispatch_products &&
         specializes_for_at_most(rows, kMaxPrologueRows);
}

}  // namespace weft::passes
