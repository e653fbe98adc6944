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

// The elements along one axis that make up each result. Axis 0 of both tensors counts them, and the other axes
// broadcast to the result.
struct Taps {
  // A single element.
  static Taps at(Value position) { return {unsqueeze(position, 0)}; }
  // The elements around a point, whose floor is `whole`.
  static Taps around(Value whole, Value fraction, Filter filter);
  static Taps around(Value point, Filter filter);
  // Linear taps without a weight of zero: a point on an element takes half of it twice.
  static Taps between(Value whole, Value fraction);

  // Gives no weight to elements outside the axis. `type` is that of the weights.
  Taps within(const Dim& extent, DType type) const;
  // Makes the weights add up to 1.
  Taps normalized() const { return {positions, weights / reduce_sum(weights, {0})}; }

  Value positions;  // int32
  Value weights{};  // float32 or float64. Without any, the element is copied.
  bool may_weigh_nothing = true;
};

// Combines every choice of one tap for each axis of x. The result has the type of the weights, if any. An
// element of no weight adds nothing, even if it is NaN or infinite.
Value blend(Value x, const std::vector<Taps>& axes, Fn combine = Fn::add);

// Converts an interpolated value back. Integers are rounded and saturated.
Value rounded_to(Value x, DType type);

}  // namespace weft::ops
