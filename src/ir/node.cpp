#include "ir/node.h"

#include <algorithm>

namespace weft::ir {
namespace {

using Role = OpTraits::Role;
constexpr unsigned kCopies = OpTraits::copies, kOrders = OpTraits::orders, kRowMajor = OpTraits::row_major,
                   kCostly = OpTraits::costly;

constexpr OpTraits kPrimitives[] = {
    {Op::input, "input", Role::leaf, 0},
    {Op::weight, "weight", Role::leaf, 0},
    {Op::constant, "constant", Role::leaf, 0},
    {Op::sizes, "sizes", Role::leaf, 0},
    {Op::iota, "iota", Role::leaf, 0},
    {Op::elementwise, "elementwise", Role::formula, -1},
    {Op::reshape, "reshape", Role::view, 1, kCopies},
    {Op::view, "view", Role::view, 1, kCopies},
    {Op::pad, "pad", Role::formula, 2, kCopies},
    {Op::concat, "concat", Role::formula, -1, kCopies},
    {Op::gather, "gather", Role::formula, -1, kCopies},
    {Op::scatter, "scatter", Role::opaque, -1, kRowMajor},
    {Op::reduce, "reduce", Role::reduction, 1},
    {Op::scan, "scan", Role::opaque, 1, kRowMajor},
    {Op::sort, "sort", Role::opaque, 1, kOrders | kRowMajor | kCostly},
    {Op::matmul, "matmul", Role::product, 2, kCostly},
    {Op::conv, "conv", Role::product, 2, kCostly},
    {Op::recurrent, "recurrent", Role::opaque, 4, kCostly},
    {Op::linear_attention, "linear_attention", Role::opaque, 6, kCostly},
    {Op::linear_state, "linear_state", Role::opaque, 5, kCostly},
    {Op::suppress, "suppress", Role::opaque, 3, kOrders | kCostly},
    {Op::extremes, "extremes", Role::opaque, 1, kOrders | kCostly},
    {Op::chunk, "chunk", Role::view, 1, kCopies},
    {Op::assemble, "assemble", Role::opaque, -1, kCopies | kRowMajor},
};
static_assert(std::ranges::all_of(kPrimitives,
                                  [](const OpTraits& row) { return &row == &kPrimitives[size_t(row.op)]; }));

}  // namespace

const OpTraits& traits(Op op) { return kPrimitives[static_cast<size_t>(op)]; }

Reduction Node::reduction() const {
  return op == Op::reduce ? std::get<Reduce>(attributes).how : std::get<Reduction>(attributes);
}

std::span<const Dim> Node::offsets() const { return const_cast<Node*>(this)->offsets(); }

std::span<Dim> Node::offsets() {
  if (op == Op::view) return std::get<View>(attributes).offsets;
  return op == Op::pad ? std::get<Padding>(attributes).before : std::span<Dim>();
}

bool is_static(const Node& node) {
  return std::ranges::all_of(node.shape, &Dim::is_constant) && std::ranges::all_of(node.offsets(), &Dim::is_constant);
}

Dim depth_of(const Node& product) {
  const Node& right = *product.inputs[1];
  return product.op == Op::conv ? ir::product(std::span(right.shape).first(right.rank() - 1)) : right.dim(-2);
}

}  // namespace weft::ir
