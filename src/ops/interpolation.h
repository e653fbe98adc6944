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

  // Gives no weight to elements outside the axis.
  Taps within(const Dim& extent) const;
  // Makes the weights add up to 1.
  Taps normalized() const { return {positions, weights / reduce_sum(weights, {0})}; }

  Value positions;  // int32
  Value weights{};  // float32. Without any, the element is copied.
};

// Combines every choice of one tap for each axis of x. The result is float32 if any are weighted.
Value blend(Value x, const std::vector<Taps>& axes, Fn combine = Fn::add);

// Converts an interpolated value back. Integers are rounded and saturated.
Value rounded_to(Value x, DType type);

}  // namespace weft::ops
