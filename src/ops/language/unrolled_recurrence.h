#pragma once

#include "ir/recurrent.h"
#include "ops/node.h"

namespace weft::ops {

// `recurrent` as a formula for each step, for float64, which its kernel lacks.
Value unrolled_recurrence(Value drive, Value weights, Value initial, Value extras, const Recurrence& recurrence);

}  // namespace weft::ops
