#pragma once

#include "ops/node.h"

// Reading a tensor between its elements.
namespace weft::ops {

// The weight of an element that lies `distance` from the point being read.
struct Filter {
  static Filter linear() { return {1, 0}; }
  static Filter cubic(double sharpness) { return {2, sharpness}; }

  Value weight(Value distance) const;

  int radius;
  double sharpness;
};

// One element along an axis, and its share of the result.
struct Tap {
  Value position;  // int32
  Value weight;    // float32
};
using Taps = std::vector<Tap>;

// The elements around the point `whole + fraction`.
Taps taps_around(Value whole, Value fraction, Filter filter);
Taps taps_around(Value point, Filter filter);
// Gives no weight to elements outside the axis.
Taps zero_outside(Taps taps, const Dim& extent);

// Combines, in float32, every choice of one tap for each trailing axis of x. `leading` addresses the axes before.
Value blend(Value x, const std::vector<Value>& leading, const std::vector<Taps>& axes, Fn combine = Fn::add);

// Converts an interpolated value back. Integers are rounded and saturated.
Value rounded_to(Value x, DType type);

}  // namespace weft::ops
