#pragma once

#include "kir/module.h"

// Compiling shaders is most of a model's loading time. So modules that differ only in the u32 literals of their
// functions, which are mostly sizes, become one that reads those from uniforms.
namespace weft::kir {

using Literals = std::vector<uint32_t>;

// A hash of all but those literals, which it appends to `literals`.
uint64_t outline(const Module& module, Literals& literals);

// Makes a module serve all `members`, which have its outline. Returns, for each, the values of the uniforms that it
// adds. Literals that they have in common stay.
std::vector<Literals> generalize(Module& module, const std::vector<Literals>& members);

}  // namespace weft::kir
