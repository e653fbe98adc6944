#pragma once

#include "ir/target.h"
#include "kir/module.h"

namespace weft::wgsl {

// The whole shader, with its handwritten sources, the library functions that it calls, and the entry point `main`.
std::string print(const kir::Module& module, const ir::Target& target);

}  // namespace weft::wgsl
