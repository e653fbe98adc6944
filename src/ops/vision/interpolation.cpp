#include "ops/vision/interpolation.h"

#include <cmath>

#include "ops/arrange.h"

namespace weft::ops {
namespace {

// `chosen` are the positions along the first axes, and `is_unused` says where one of them has no weight.
Value blend_from(Value x, const std::vector<Value>& chosen, Value is_unused, const std::vector<Taps>& axes,
                 Fn combine) {
  if (chosen.size() == axes.size()) return is_unused ? select(is_unused, 0, gather(x, chosen)) : gather(x, chosen);
  const Taps& taps = axes[chosen.size()];
  Value total;
  for (int64_t i = 0; i < fixed(taps.positions.dim(0)); ++i) {
    std::vector<Value> where = chosen;
    where.push_back(pick(taps.positions, 0, i));
    const Value weight = taps.weights ? pick(taps.weights, 0, i) : Value();
    Value unused = is_unused;
    if (weight && taps.may_weigh_nothing) unused = unused ? unused | equal(weight, 0) : equal(weight, 0);
    Value share = blend_from(x, where, unused, axes, combine);
    if (weight) share = cast(share, weight.dtype()) * weight;
    total = total ? apply(combine, total, share) : share;
  }
  return total;
}

}  // namespace

Value Filter::weight(Value distance) const {
  const Value d = abs(distance);
  if (radius == 1) return max(1 - d, 0);
  const Value inner = ((sharpness + 2) * d - (sharpness + 3)) * d * d + 1;
  const Value outer = (d - 1) * (d - 2) * (d - 2) * sharpness;
  return select(d <= 1, inner, select(d < 2, outer, 0));
}

Taps Taps::around(Value whole, Value fraction, Filter filter) {
  const Value offset = placed(iota(whole.graph(), 2 * filter.radius) + (1 - filter.radius), 0, whole.rank() + 1);
  return {whole + offset, filter.weight(fraction - cast(offset, fraction.dtype()))};
}

Taps Taps::between(Value whole, Value fraction) {
  const Value is_second = placed(iota(whole.graph(), 2), 0, whole.rank() + 1) > 0, is_between = fraction > 0;
  const Value weights = select(is_between, select(is_second, fraction, 1 - fraction), 0.5);
  return {whole + cast(is_second & is_between, DType::i32), weights, false};
}

Taps Taps::around(Value point, Filter filter) {
  // Far beyond any axis, yet safe to convert.
  constexpr double kFar = 1 << 30;
  const Value whole = floor(point);
  return around(cast(clamp(whole, -kFar, kFar), DType::i32), point - whole, filter);
}

Taps Taps::within(const Dim& extent, DType type) const {
  const Value inside = (positions >= 0) & (positions < as_index(positions.graph(), extent));
  return {positions, weights ? select(inside, weights, 0) : cast(inside, type)};
}

Value blend(Value x, const std::vector<Taps>& axes, Fn combine) { return blend_from(x, {}, {}, axes, combine); }

Value rounded_to(Value x, DType type) {
  if (!is_integer(type) || x.dtype() == type) return cast(x, type);
  const float bound = std::ldexp(1.0F, bit_width(type) - (is_signed(type) ? 1 : 0));
  return cast(clamp(round(x), is_signed(type) ? -bound : 0, std::nextafter(bound, 0.0F)), type);
}

}  // namespace weft::ops
