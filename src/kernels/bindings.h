#pragma once

#include "kernels/shader.h"

// Every tensor is bound as raw 32-bit words, so that no type needs a device feature.
namespace weft::kernels {

std::string accessor_name(size_t tensor, Shader::Use use);
bool is_written(const std::set<Shader::Use>& uses);

// A binding for each of the tensor's segments, and its accessors.
std::string declare_tensor(size_t tensor, size_t first_binding, uint32_t segments, uint64_t segment_bytes,
                           const std::set<Shader::Use>& uses);

}  // namespace weft::kernels
