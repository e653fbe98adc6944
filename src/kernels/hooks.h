#pragma once

#include "kernels/formula.h"

// The functions through which a handwritten kernel reads its operands and writes its result. They address a stack of
// matrices by (batch, row, quad), where a quad is four columns. The kernel keeps all three in range; columns past the
// end of the last quad are read as zeros and not written.
namespace weft::kernels {

// How a node's axes make up a stack of matrices.
struct Matrices {
  Shape batch, rows;
  Dim columns;
  bool is_transposed = false;  // Whether the node's last two axes are columns, then rows.

  // The last `row_axes` axes before the columns count as rows.
  static Matrices of(const Node& node, int row_axes = 1);
  // The right operand of a matmul whose result has `row_axes` such axes. It repeats along all but the last of them.
  static Matrices of_right_operand(const Node& node, int row_axes);
  Matrices transposed() const;
};

// The type in which a kernel adds up products of `type`.
DType sum_type(DType type);
// Whether rounding an operand to f16 loses nothing that the model asked for.
bool is_half(const Node* x, const Target& target);

// fn name(batch, row, quad) -> vec4. Like the next, it returns how many reads of memory the hook has.
size_t define_load(Shader& shader, const std::string& name, const Node* node, const Matrices& matrices);
// fn name(batch, row, octet) -> vec4u, which holds eight columns as f16. For kernels on subgroup matrices.
size_t define_half_load(Shader& shader, const std::string& name, const Node* node, const Matrices& matrices);
// fn name(batch, row, quad, given: vec4) -> vec4, which computes `node` from the values of `source` at the same place.
void define_transform(Shader& shader, const std::string& name, const Node* node, const Node* source);
// Says that the WGSL vector `sums` holds a matmul's sums for four lanes.
void provide_sums(Formula& formula, Body& body, const Node* product, const std::string& sums);
// fn store(batch, row, quad, given: vec4), which runs the group's epilogue on the anchor's values.
void define_store(Shader& shader, const Matrices& matrices);

}  // namespace weft::kernels
