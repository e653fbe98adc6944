#pragma once

#include "kernels/program.h"

namespace weft::kernels {

// The comments between which a shader has its sizes and hooks.
constexpr std::string_view kHooksStart = "\n// Sizes and hooks.\n";
constexpr std::string_view kHooksEnd = "\n// The kernel.\n";

// Compiling shaders is most of a model's loading time. So kernels whose texts differ only in sizes get one text, in
// which the sizes that differ are uniforms. Those that they have in common stay literals.
void share_shaders(Program& program);

}  // namespace weft::kernels
