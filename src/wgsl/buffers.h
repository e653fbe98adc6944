#pragma once

#include "wgsl/source.h"

namespace weft::wgsl {

std::string accessor_name(size_t buffer, kir::Access access);

// A binding for each segment of each buffer, in order, and a function for each kind of access. The uniform block's
// binding comes last.
Source declare_buffers(const kir::Module& module);

}  // namespace weft::wgsl
