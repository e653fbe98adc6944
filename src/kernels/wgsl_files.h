#pragma once

#include <string_view>

namespace weft::kernels {

// The text of wgsl/NAME.wgsl, which the build embeds.
std::string_view wgsl_file(std::string_view name);

}  // namespace weft::kernels
