#pragma once

#include "ops/node.h"

namespace weft::ops {

constexpr int64_t kMaxUnrolled = 1 << 16;

// Fixes a number of steps or pieces for each of which the lowering adds nodes.
inline int64_t unrolled_count(std::string_view what, const Dim& count) {
  if (count.hint() > kMaxUnrolled) {
    unsupported("there are {} {}, and the limit is {}; use a smaller input", count.hint(), what, kMaxUnrolled);
  }
  return fixed(count);
}

}  // namespace weft::ops
