#include "passes/split_rows.h"

#include <cmath>

#include "ir/scalar_functions.h"

namespace weft::passes {
namespace {

// One workgroup scans a row.
constexpr int64_t kLongestScan = 1 << 14;
constexpr int64_t kScanPiece = 1 << 10;
// The sort kernel compares each key with every run of its row, so rows hold few runs.
constexpr int64_t kFirstSortPiece = 128;
constexpr int64_t kRunsPerMerge = 16;

Value pad_row(Value x, const Dim& before, const Dim& after, const HostTensor& fill) {
  Shape befores(x.rank()), afters(x.rank());
  befores.back() = before;
  afters.back() = after;
  return pad(x, befores, afters, constant(x.graph(), fill));
}

// Adds a whole piece of slack, so that no guard asks whether the length is divisible.
Value into_pieces(Value x, int64_t piece, const HostTensor& fill) {
  return windows(pad_row(x, 0, piece, fill), -1, ceil_div(x.dim(-1), piece), piece, piece);
}

Value from_pieces(Value pieces, const Dim& length) {
  Shape shape(pieces.shape().begin(), pieces.shape().end() - 1);
  shape.back() = shape.back() * pieces.dim(-1);
  return slice(reshape(pieces, shape), -1, 0, length);
}

Value reordered(Value x, Value order) {
  std::vector<Value> where;
  for (int axis = 0; axis + 1 < x.rank(); ++axis) where.push_back(coordinate(x.graph(), x.shape(), axis));
  where.push_back(order);
  return gather(x, where);
}

Value merge_runs(Value keys, int64_t run) {
  return keys.graph().add(
      {.op = Op::sort, .dtype = DType::i32, .shape = keys.shape(), .inputs = {keys.node()}, .steps = {run}});
}

}  // namespace

Value scan_in_pieces(Value x, Reduction how) {
  if (is_at_most(x.dim(-1), kLongestScan)) return scan(x, -1, how);
  const Value wide = cast(x, at_least_f32(x.dtype()));
  const HostTensor neutral = neutral_element(how, wide.dtype());
  const Value within = scan(into_pieces(wide, kScanPiece, neutral), -1, how);
  const Value totals = scan_in_pieces(squeeze(slice(within, -1, kScanPiece - 1, 1), -1), how);
  const Value before = unsqueeze(pad_row(totals, 1, -1, neutral), -1);
  return cast(from_pieces(apply(combiner(how), before, within), x.dim(-1)), x.dtype());
}

Value argsort_in_pieces(Value keys) {
  const Dim length = keys.dim(-1);
  const HostTensor last_key = is_float(keys.dtype()) ? HostTensor::from_reals(keys.dtype(), {}, {NAN})
                                                     : neutral_element(Reduction::min, keys.dtype());
  Value order;
  int64_t run = 1;
  for (int64_t piece = kFirstSortPiece; is_less(piece, length); piece *= kRunsPerMerge) {
    const Value within = merge_runs(into_pieces(keys, piece, last_key), run);
    const Value moves =
        from_pieces(within + coordinate(keys.graph(), within.shape(), -2) * static_cast<double>(piece), length);
    keys = reordered(keys, moves);
    order = order ? reordered(order, moves) : moves;
    run = piece;
  }
  return order ? reordered(order, merge_runs(keys, run)) : merge_runs(keys, run);
}

}  // namespace weft::passes
