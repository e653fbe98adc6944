#include "passes/rewrite/split_reduction.h"

#include <algorithm>

#include "ir/scalar_functions.h"

namespace weft::passes {
namespace {

constexpr int64_t kLongRow = 1 << 13;
// A row that is scattered over memory is slow to read well before that.
constexpr int64_t kLongScatteredRow = 1 << 10;
constexpr int64_t kTermsEach = 32;

// A group norm reshapes channels and pixels into one axis. In memory they lie the other way round, so they have to be
// told apart again: this returns the number of pixels, or else the size of the whole last axis.
Dim inner_part_of_last_axis(const Node* x) {
  const Dim& length = x->shape.back();
  while (x->op == Op::elementwise) x = x->inputs[0];
  if (x->op != Op::reshape || x->inputs[0]->rank() <= x->rank()) return length;
  const Shape& source = x->inputs[0]->shape;
  Dim inner = 1;
  for (auto dim = source.rbegin(); dim != source.rend() && length % (inner * *dim) == 0; ++dim) inner = inner * *dim;
  return inner.hint() < kTermsEach ? length : inner;
}

// Block i holds elements i, i + blocks, ..., so that neighbouring invocations read neighbours in any layout.
Value reduce_blocks(Value x, int axis, Reduction how) {
  const Dim blocks = ceil_div(x.dim(axis), kTermsEach);
  const Shape before(x.rank(), 0);
  Shape after = before;
  // A whole block of slack, so that no guard asks whether the length is divisible.
  if (blocks * kTermsEach != x.dim(axis)) after[axis] = kTermsEach;
  const Value padded = pad(x, before, after, constant(x.graph(), neutral_element(how, x.dtype())));
  Shape shape = x.shape();
  shape[axis] = blocks;
  shape.insert(shape.begin() + axis, kTermsEach);
  return squeeze(reduce(reshape(slice(padded, axis, 0, blocks * kTermsEach), shape), {axis}, how), axis);
}

}  // namespace

Value split_reduction(Value x, const Axes& axes, Reduction how, const DeviceModel& device) {
  Shape result = x.shape();
  for (const int axis : axes) result[axis] = 1;
  const Dim inner = axes.back() == x.rank() - 1 ? inner_part_of_last_axis(x.node()) : x.dim(-1);
  const bool is_merged = inner != x.dim(-1);
  if (prefers_at_most(x.size() / product(result), is_merged ? kLongScatteredRow : kLongRow) ||
      prefers_at_most(device.busy_workgroups(8), product(result)))
    return {};

  Axes reduced = axes;
  if (is_merged) {
    Shape shape = x.shape();
    shape.back() = x.dim(-1) / inner;
    shape.push_back(inner);
    reduced.push_back(x.rank());
    x = reshape(x, shape);
  }
  const auto by_length = [&](int a, int b) { return x.dim(a).hint() < x.dim(b).hint(); };
  const int longest = is_merged ? reduced.back() : *std::max_element(reduced.begin(), reduced.end(), by_length);
  const Value partial = reduce_blocks(x, longest, how);
  const Value split_again = split_reduction(partial, reduced, how, device);
  return reshape(split_again ? split_again : reduce(partial, reduced, how), result);
}

}  // namespace weft::passes
