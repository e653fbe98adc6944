#pragma once

#include <string>
#include <string_view>

namespace weft::kernels {

// SwiftShader searches each loop breadth first, and visits a block once for every shortest path to it. So every `else`,
// `&&` and `||` in a loop doubles the time and memory that it takes to compile, after inlining. This gives each such
// statement and function a shorter way round, which is never taken, and beyond which there is one shortest path again.
std::string with_bypasses(std::string_view wgsl);

}  // namespace weft::kernels
