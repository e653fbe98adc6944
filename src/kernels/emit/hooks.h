#pragma once

#include "kernels/emit/formula.h"

namespace weft::kernels {

// The functions through which a handwritten kernel reads its operands and writes its result. They address a stack of
// matrices by (batch, row, quad), where a quad is four columns. The kernel keeps all three in range; columns past the
// end of the last quad are read as zeros and not written.

// A node, seen as a stack of matrices.
struct Matrices {
  const Node* node;
  Dim batch, rows, columns;
  std::function<Index(const Expr& batch, const Expr& row, const Expr& column)> index;

  // The last `row_axes` axes before the columns count as rows.
  static Matrices of(const Node* node, int row_axes = 1);
  Matrices transposed() const;
};

// The parameters batch, row and `column`.
Values hook_arguments(const char* column);
// The elements at those parameters, where the last is "octet". The columns must be whole octets.
Lanes lanes_of_octet(const Matrices& matrices);

// fn name(batch, row, quad) -> vec4 of `type`.
void define_load(Shader& shader, std::string name, const Matrices& matrices, kir::Type type = kir::kF32);
// fn name(batch, row, octet) -> vec4u, which holds eight columns as f16. For kernels on subgroup matrices.
void define_half_load(Shader& shader, std::string name, const Matrices& matrices);

// fn name(batch, row, quad, given: vec4) -> vec4, which computes `node` from the values of `source` at the same place.
void define_transform(Shader& shader, std::string name, const Node* node, const Node* source);

// fn store(batch, row, quad, given: vec4), which runs the group's epilogue on the anchor's sums.
void define_store(Shader& shader, const Matrices& result);

// fn name(batch, row, quad, given: vec4f), which writes a node that the kernel stores as it is. Nothing, if that is
// null.
void define_plain_store(Shader& shader, std::string name, const Node* node);

// The type in which a kernel adds up a product's terms.
DType sum_type(const Node* product, const Program& program);
// Says that the vector `sums` holds a product's sums for four lanes.
void provide_sums(Formula& formula, Body& body, const Node* product, const Value& sums);

// Whether rounding an operand to f16 loses nothing that the model asked for.
bool is_half(const Node* x, const Target& target);
// The device's subgroup matrix with such operands and f32 sums, or null.
const SubgroupMatrix* matrix_of(DType operands, const Target& target);
inline const SubgroupMatrix* half_matrix(const Target& target) { return matrix_of(DType::f16, target); }
// Enables them, and defines their sides M, N and K, and the type Operand.
void use_subgroup_matrices(Shader& shader, const SubgroupMatrix& matrix);

}  // namespace weft::kernels
