#pragma once

#include "ops/operator.h"

// Every family of operators. Each is a file that defines `Family NAME_operators()`.
// clang-format off
#define WEFT_OPERATOR_FAMILIES(X) \
  /* end */
// clang-format on

namespace weft::ops {

#define WEFT_DECLARE_FAMILY(name) Family name##_operators();
WEFT_OPERATOR_FAMILIES(WEFT_DECLARE_FAMILY)
#undef WEFT_DECLARE_FAMILY

}  // namespace weft::ops
