#pragma once

#include "ops/node.h"

// Conversions of the 8- and 4-bit floats, as integer formulas on their bits.
namespace weft::ops {

struct Rounding {
  enum class Direction : uint8_t { up, down, nearest };

  bool saturate = true;                 // Else what is too large becomes infinite or NaN.
  Direction direction = Direction::up;  // For float8e8m0. The others round to the nearest even.
};

// `cast`, between any two types.
Value convert(Value x, DType type, Rounding rounding = {});

}  // namespace weft::ops
