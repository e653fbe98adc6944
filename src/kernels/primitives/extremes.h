#pragma once

#include "kernels/emit/shader.h"

namespace weft::kernels {

// The least and greatest element of a tensor usually take no dispatch. Each workgroup of the kernel that stores the
// tensor also writes the pair that it saw, and each workgroup that needs the result combines those pairs first.

// Writes what the workgroup has seen, and returns the tensor of all workgroups' pairs.
TensorId write_extremes(Body& body, const Dim& workgroups);

// fn before_run(thread), which computes these range scalars.
void define_before_run(Shader& shader, const Nodes& scalars);

}  // namespace weft::kernels
