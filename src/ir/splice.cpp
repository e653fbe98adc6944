#include "ir/splice.h"

namespace weft::ir {
namespace {

const Node* behind_broadcast(const Node* x) { return x->op == Op::view ? x->inputs[0] : x; }

}  // namespace

// The first comparison has a function of its own, so that no model's formula is taken for a splice.
Value Splice::build(Value earlier, Value fresh, Value starts, Value ends) {
  const auto along = [&](int axis) { return coordinate(earlier.graph(), earlier.shape(), axis); };
  const Value entries = gather(fresh, {along(0), along(1), along(2) - starts, along(3)});
  return select(apply(Fn::before_splice, along(2), starts), earlier, select(along(2) < ends, entries, 0));
}

std::optional<Splice> Splice::of(const Node& node) {
  if (!is_call_of(&node, Fn::select) || !is_call_of(node.inputs[2], Fn::select)) return std::nullopt;
  const Node *later = node.inputs[2], *entries = later->inputs[1];
  const Node *is_earlier = behind_broadcast(node.inputs[0]), *is_fresh = behind_broadcast(later->inputs[0]);
  if (!is_call_of(is_earlier, Fn::before_splice) || !is_call_of(is_fresh, Fn::less) || entries->op != Op::gather)
    return std::nullopt;
  return Splice{node.inputs[1], entries->inputs[0], is_earlier->inputs[1], is_fresh->inputs[1], later};
}

}  // namespace weft::ir
