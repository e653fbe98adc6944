// A byte less its zero point is exact in f16, and a sum of their products is exact in f32 up to 2^24, where the cast
// that follows would round it too. GPUs multiply floats faster than integers, and tensor cores take f16.
#include "ir/index.h"
#include "passes/passes.h"

namespace weft::passes {
namespace {

// `x` in f16, if it is a byte or a small constant, or with `may_subtract` the difference of two, seen through views.
Value as_half(const Node* x, bool may_subtract = true, int depth = 0) {
  if (depth == kMaxPatternDepth) return {};
  if (is_call_of(x, Fn::cast)) {
    const Node* source = x->inputs[0];
    return is_integer(source->dtype) && bit_width(source->dtype) <= 8 ? cast(source, DType::f16) : Value();
  }
  if (x->op == Op::constant) {
    for (int64_t i = 0; i < x->data.size(); ++i) {
      if (std::abs(x->data.integer(i)) > 255) return {};
    }
    return cast(x, DType::f16);
  }
  const bool subtracts = may_subtract && is_call_of(x, Fn::sub);
  if (!subtracts && !is_view(*x) && x->op != Op::pad) return {};
  Nodes inputs;
  for (const Node* input : x->inputs) {
    const Value half = as_half(input, may_subtract && !subtracts, depth + 1);
    if (!half) return {};
    inputs.push_back(half.node());
  }
  x->graph->set_origin(x->origin);
  return rebuild(*x, std::move(inputs), DType::f16);
}

// Int32 sums in f32, if they are such a product that nothing else reads, perhaps with views and a bias.
Value as_real(const Node* sums, const Uses& uses, const std::function<const Node*(const Node*)>& rewritten,
              int depth = 0) {
  if (depth == kMaxPatternDepth || sums->dtype != DType::i32 || uses.only_user(sums) == nullptr) return {};
  Nodes inputs;
  if (sums->op == Op::matmul) {
    for (const Node* factor : sums->inputs) {
      const Value half = as_half(rewritten(factor));
      if (!half) return {};
      inputs.push_back(cast(half, DType::f32).node());
    }
  } else if (is_view(*sums) || (is_call_of(sums, Fn::add) && sums->inputs[1]->op == Op::view)) {
    const Value products = as_real(sums->inputs[0], uses, rewritten, depth + 1);
    if (!products) return {};
    inputs = {products.node()};
    if (!is_view(*sums)) inputs.push_back(cast(rewritten(sums->inputs[1]), DType::f32).node());
  } else {
    return {};
  }
  sums->graph->set_origin(sums->origin);
  return rebuild(*sums, std::move(inputs), DType::f32);
}

}  // namespace

Nodes multiply_bytes_as_floats(const Nodes& roots) {
  const Uses uses(roots);
  Nodes replacements(uses.id_count());
  const auto rewritten = [&](const Node* node) { return replacements[node->id]; };
  return rewrite(roots, [&](const Node& node, const Nodes& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) replacements[node.inputs[i]->id] = inputs[i];
    if (!is_call_of(&node, Fn::cast) || (node.dtype != DType::f32 && node.dtype != DType::f16)) return Value();
    const Value real = as_real(node.inputs[0], uses, rewritten);
    node.graph->set_origin(node.origin);
    return real ? cast(real, node.dtype) : Value();
  });
}

}  // namespace weft::passes
