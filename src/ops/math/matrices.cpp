#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"

namespace weft::ops {
namespace {

Value gemm(Node& n) {
  const Value a = n.opset() < 29 ? input_of_rank(n, 0, 2) : input_of_rank_at_least(n, 0, 1), b = input_of_rank(n, 1, 2);
  n.ignore_attr("broadcast");
  const Value y = scaled(matrix_product(n.flag_attr("transA") && a.rank() > 1 ? transpose(a) : a,
                                        n.flag_attr("transB") ? transpose(b) : b),
                         n.float_attr("alpha", 1));
  const float beta = n.float_attr("beta", 1);
  return n.has_input(2) && beta != 0 ? y + broadcast(scaled(n.input(2), beta), y.shape()) : y;
}

Value fused_gemm(Node& n) { return fused_activation(n, gemm(n)); }

Value fused_matmul(Node& n) {
  const auto operand = [&](size_t index, std::string_view batch_flag, std::string_view flag) {
    const Value x = n.flag_attr(batch_flag) ? move_axis(n.input(index), 0, -2) : n.input(index);
    return n.flag_attr(flag) && x.rank() > 1 ? transpose(x) : x;
  };
  return scaled(matrix_product(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")),
                n.float_attr("alpha", 1));
}

// Gaussian elimination with partial pivoting. Each step leaves a matrix that is one row and column smaller.
Value det(Node& n) {
  constexpr int64_t kMaxOrder = 256;
  Value matrix = widened(input_of_rank_at_least(n, 0, 2));
  const int rows = matrix.rank() - 2, columns = rows + 1;
  const int64_t order = fixed(matrix.dim(rows));
  if (!is_equal(matrix.dim(columns), order)) invalid("the matrices are not square");
  if (order > kMaxOrder) unsupported("the matrices have {} rows, and the limit is {}", order, kMaxOrder);
  Value result = broadcast(scalar(n.graph(), matrix.dtype(), 1), joined({sub_shape(matrix.shape(), 0, rows), {1, 1}}));
  for (int64_t rest = order - 1; rest >= 0; --rest) {
    const Value best = arg_extreme(abs(slice(matrix, columns, 0, 1)), rows, Reduction::max);
    const Value pivot_row = take_along(matrix, rows, broadcast(best, slice(matrix, rows, 0, 1).shape()));
    const Value pivot = slice(pivot_row, columns, 0, 1);
    result = result * select(equal(best, 0), pivot, -pivot);
    const Value is_pivot_row = equal(positions(n.graph(), rest, rows, matrix.rank()) + 1, best);
    const Value others = select(is_pivot_row, slice(matrix, rows, 0, 1), slice(matrix, rows, 1, rest));
    const Value factors = slice(others, columns, 0, 1) / select(equal(pivot, 0), 1, pivot);
    matrix = slice(others, columns, 1, rest) - factors * slice(pivot_row, columns, 1, rest);
  }
  return cast(without_axes(result, {rows, columns}), n.input(0).dtype());
}

constexpr Operator kOperators[] = {
    {"Det", 11, det},
    {"FusedGemm", 1, fused_gemm, kMicrosoft},
    {"FusedMatMul", 1, fused_matmul, kMicrosoft},
    {"Gemm", 1, gemm},
    {"MatMul", 1, [](Node& n) { return matrix_product(n.input(0), n.input(1)); }},
    {"TransposeMatMul", 1, fused_matmul, kMicrosoft},
};

}  // namespace

Family matrices_operators() { return kOperators; }

}  // namespace weft::ops
