#pragma once

#include "kernels/shader.h"

// Every tensor is bound as raw 32-bit words, so that no type needs a device feature.
namespace weft::kernels {

std::string accessor_name(size_t tensor, Shader::Use use);
bool is_written(const std::set<Shader::Use>& uses);

// Adds a binding for each segment of each tensor, and returns their declarations and the accessors. If that would take
// too many, the small constants share one.
std::string declare_tensors(const std::vector<Shader::Bound>& bound, const Job& job, std::vector<Binding>& bindings);

}  // namespace weft::kernels
