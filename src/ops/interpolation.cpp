#include "ops/interpolation.h"

#include <cmath>

#include "ops/arrange.h"

namespace weft::ops {

Value Filter::weight(Value distance) const {
  const Value d = abs(distance);
  if (radius == 1) return max(1 - d, 0);
  const Value inner = ((sharpness + 2) * d - (sharpness + 3)) * d * d + 1;
  const Value outer = (d - 1) * (d - 2) * (d - 2) * sharpness;
  return select(d <= 1, inner, select(d < 2, outer, 0));
}

Taps taps_around(Value whole, Value fraction, Filter filter) {
  if (filter.radius == 1) return {{whole, 1 - fraction}, {whole + 1, fraction}};
  Taps taps;
  for (int offset = 1 - filter.radius; offset <= filter.radius; ++offset) {
    taps.push_back({whole + offset, filter.weight(fraction - offset)});
  }
  return taps;
}

Taps taps_around(Value point, Filter filter) {
  // Far beyond any axis, yet safe to convert.
  constexpr double kFar = 1 << 30;
  const Value whole = floor(point);
  return taps_around(cast(clamp(whole, -kFar, kFar), DType::i32), point - whole, filter);
}

Taps zero_outside(Taps taps, const Dim& extent) {
  for (Tap& tap : taps) {
    tap.weight = select((tap.position >= 0) & (tap.position < as_index(tap.position.graph(), extent)), tap.weight, 0);
  }
  return taps;
}

Value blend(Value x, const std::vector<Value>& leading, const std::vector<Taps>& axes, Fn combine) {
  if (std::ssize(leading) == x.rank()) return cast(gather(x, leading), DType::f32);
  Value total;
  for (const Tap& tap : axes[axes.size() - (x.rank() - leading.size())]) {
    std::vector<Value> where = leading;
    where.push_back(tap.position);
    const Value share = blend(x, where, axes, combine) * tap.weight;
    total = total ? apply(combine, total, share) : share;
  }
  return total;
}

Value rounded_to(Value x, DType type) {
  if (!is_integer(type)) return cast(x, type);
  const float bound = std::ldexp(1.0F, bit_width(type) - (is_signed(type) ? 1 : 0));
  return cast(clamp(round(x), is_signed(type) ? -bound : 0, std::nextafter(bound, 0.0F)), type);
}

}  // namespace weft::ops
