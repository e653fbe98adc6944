#include <algorithm>

#include "ir/scalar_functions.h"
#include "passes/passes.h"
#include "passes/split_rows.h"

namespace weft::passes {
namespace {

// One workgroup reduces a row, so a few long rows would leave the GPU idle.
constexpr int64_t kLongRow = 1 << 15;
constexpr int64_t kPieceLength = 1 << 12;
constexpr int64_t kEnoughRows = 256;

// Reduces pieces of the row, then combines the partial results.
Value split_reduction(const Node& node, Value x) {
  Dim length = 1;
  for (const int axis : node.axes) length = length * x.dim(axis);
  if (!is_less(kLongRow, length) || !is_less(node.size(), kEnoughRows)) return {};

  const int axis = *std::max_element(node.axes.begin(), node.axes.end(), [&](int a, int b) { return x.dim(a).hint() < x.dim(b).hint(); });
  const int64_t piece = std::max<int64_t>(kPieceLength * x.dim(axis).hint() / length.hint(), 1);
  const Dim pieces = ceil_div(x.dim(axis), piece);
  const Shape before(x.rank(), 0);
  Shape after = before;
  // A whole piece of slack, so that no guard asks whether the length is divisible.
  if (pieces * piece != x.dim(axis)) after[axis] = piece;
  const Value padded = pad(x, before, after, constant(x.graph(), neutral_element(node.reduction, x.dtype())));
  Axes within_piece = node.axes;
  std::replace(within_piece.begin(), within_piece.end(), axis, x.rank());
  const Value partial = reduce(windows(padded, axis, pieces, piece, piece), within_piece, node.reduction);
  return reduce(squeeze(partial, -1), {axis}, node.reduction);
}

// A tree of concats, each within the bindings of one kernel.
Value split_concat(std::vector<Value> parts, int axis, size_t fan_in) {
  if (parts.size() <= fan_in) return concat(parts, axis);
  std::vector<Value> joined;
  for (size_t first = 0; first < parts.size(); first += fan_in) {
    const auto some = std::span(parts).subspan(first, std::min(fan_in, parts.size() - first));
    joined.push_back(concat({some.begin(), some.end()}, axis));
  }
  return split_concat(std::move(joined), axis, fan_in);
}

}  // namespace

Nodes split_oversized(const Nodes& roots, const Target& target) {
  const size_t fan_in = std::min(target.limits.max_storage_buffers, 16U) - 1;
  return rewrite(roots, [&](const Node& node, const Nodes& inputs) {
    if (node.op == Op::reduce) return split_reduction(node, inputs[0]);
    if (node.op == Op::scan) return scan_in_pieces(inputs[0], node.reduction);
    if (node.op == Op::sort) return argsort_in_pieces(inputs[0]);
    if (node.op == Op::concat) return split_concat({inputs.begin(), inputs.end()}, node.axes[0], fan_in);
    if (node.op == Op::matmul && !is_float(node.dtype) && (bit_width(node.dtype) == 64 || node.dtype == DType::boolean)) {
      return squeeze(reduce_sum(unsqueeze(inputs[0], -1) * unsqueeze(inputs[1], -3), {-2}), -2);
    }
    return Value();
  });
}

}  // namespace weft::passes
