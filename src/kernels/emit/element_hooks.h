#pragma once

#include "kernels/emit/formula.h"

// Hooks that move one element, for kernels whose accesses follow no pattern. Each u32 argument is the row-major
// position within a run of consecutive axes; `runs` says how many axes each covers. The kernel keeps them in range.
namespace weft::kernels {

using Runs = std::vector<int>;

// A hook's arguments, and what they point at.
Values arguments_for(const Runs& runs);
Index index_of_arguments(const Shape& shape, const Runs& runs);

// fn name(positions...) -> element
void define_element(Shader& shader, const std::string& name, const Node* node, const Runs& runs);
// fn store(positions..., value), which writes the job's result.
void define_element_store(Shader& shader, const Runs& runs);
// fn name(positions...) -> element, which reads the job's result back.
void define_stored_element(Shader& shader, const std::string& name, const Runs& runs);

}  // namespace weft::kernels
