#pragma once

#include "kernels/emit/shader.h"

// Loads and stores of any element type. Lanes with provably adjacent addresses share one vector access.
namespace weft::kernels {

Values load(Body& body, TensorId tensor, const std::vector<Expr>& addresses);
// Stores each lane whose condition holds; all of them if there are no conditions.
void store(Body& body, TensorId tensor, const std::vector<Expr>& addresses, const Values& values,
           const Values& conditions = {});

}  // namespace weft::kernels
