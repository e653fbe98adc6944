#pragma once

#include <string>

namespace weft::native {

// Saves a kernel in the folder $WEFT_SHADERS, if that is set, under a hash of its text.
void keep_shader_if_asked(const std::string& wgsl);

}  // namespace weft::native
