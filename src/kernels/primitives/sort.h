#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// The order of a sort's keys. NaN comes last.
Value precedes(DType type, const Value& a, const Value& b);

}  // namespace weft::kernels
