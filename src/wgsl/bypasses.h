#pragma once

#include "kir/module.h"

namespace weft::wgsl {

// SwiftShader searches each loop breadth first, and visits a block once for every shortest path to it. So every `else`,
// `&&` and `||` in a loop doubles the time and memory that it takes to compile, after inlining. This gives each such
// statement and function a shorter way round, which is never taken, and beyond which there is one shortest path again.
// `zero` is what the function returns on its own bypass, if anything.
void add_bypasses(kir::Block& function, const kir::Values& zero);

}  // namespace weft::wgsl
