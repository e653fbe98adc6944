#include "passes/rewrite/split_rows.h"

#include <cmath>

#include "ir/scalar_functions.h"

namespace weft::passes {
namespace {

// One workgroup scans a row.
constexpr int64_t kLongestScan = 1 << 14;
constexpr int64_t kScanBlock = 1 << 10;
// The sort kernel compares each key with every run of its row, so rows hold few runs.
constexpr int64_t kFirstSortBlock = 128;
constexpr int64_t kRunsPerMerge = 16;

Value pad_row(Value x, const Dim& before, const Dim& after, const HostTensor& fill) {
  Shape befores(x.rank()), afters(x.rank());
  befores.back() = before;
  afters.back() = after;
  return pad(x, befores, afters, constant(x.graph(), fill));
}

// Adds a whole block of slack, so that no guard asks whether the length is divisible.
Value into_blocks(Value x, int64_t block, const HostTensor& fill) {
  return windows(pad_row(x, 0, block, fill), -1, ceil_div(x.dim(-1), block), block, block);
}

Value from_blocks(Value blocks, const Dim& length) {
  Shape shape(blocks.shape().begin(), blocks.shape().end() - 1);
  shape.back() = shape.back() * blocks.dim(-1);
  return slice(reshape(blocks, shape), -1, 0, length);
}

Value reordered(Value x, Value order) {
  std::vector<Value> where;
  for (int axis = 0; axis + 1 < x.rank(); ++axis) where.push_back(coordinate(x.graph(), x.shape(), axis));
  where.push_back(order);
  return gather(x, where);
}

Value merge_runs(Value keys, int64_t run) {
  return keys.graph().add({Op::sort, DType::i32, keys.shape(), {keys.node()}, SortedRuns{run}});
}

// One merge is right for any length, but its work grows as the square.
bool needs_blocks(const Dim& length, int64_t block) {
  constexpr int64_t kMostExcess = 64;
  return !prefers_at_most(length, block) || !is_at_most(length, block * kMostExcess);
}

}  // namespace

Value scan_in_blocks(Value x, Reduction how) {
  if (is_at_most(x.dim(-1), kLongestScan)) return scan(x, -1, how);
  const Value wide = cast(x, at_least_f32(x.dtype()));
  const HostTensor neutral = neutral_element(how, wide.dtype());
  const Value within = scan(into_blocks(wide, kScanBlock, neutral), -1, how);
  const Value totals = scan_in_blocks(squeeze(slice(within, -1, kScanBlock - 1, 1), -1), how);
  const Value before = unsqueeze(pad_row(totals, 1, -1, neutral), -1);
  return cast(from_blocks(apply(combiner(how), before, within), x.dim(-1)), x.dtype());
}

Value argsort_in_blocks(Value keys) {
  const Dim length = keys.dim(-1);
  const HostTensor last_key = is_float(keys.dtype()) ? HostTensor::from_reals(keys.dtype(), {}, {NAN})
                                                     : neutral_element(Reduction::min, keys.dtype());
  Value order;
  int64_t run = 1;
  for (int64_t block = kFirstSortBlock; needs_blocks(length, block); block *= kRunsPerMerge) {
    const Value within = merge_runs(into_blocks(keys, block, last_key), run);
    const Value moves =
        from_blocks(within + coordinate(keys.graph(), within.shape(), -2) * static_cast<double>(block), length);
    keys = reordered(keys, moves);
    order = order ? reordered(order, moves) : moves;
    run = block;
  }
  return order ? reordered(order, merge_runs(keys, run)) : merge_runs(keys, run);
}

}  // namespace weft::passes
