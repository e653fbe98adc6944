// Tensor cores, for f16 operands on devices with subgroup matrices.
#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

// A workgroup has teams_down x teams_across subgroups, and each keeps a square of `each` matrices.
struct MatrixTile {
  int64_t teams_down, teams_across, each, step;
  TileCosts costs;
};

constexpr MatrixTile kMatrixTiles[] = {
    {4, 4, 2, 64, {8.3, 1.13e-06, 1.24e-04, 1.63e-08}},
    {4, 2, 2, 64, {8.3, 1.50e-06, 2.26e-04, 3.53e-03}},
    {2, 4, 1, 64, {8.3, 2.97e-06, 2.30e-04, 7.46e-03}},
};

// How many rows of subgroups pass their sums to the epilogue at once. Typed sums cannot reuse the operands' memory.
int64_t strips_at_once(const SubgroupMatrix& matrix, int64_t teams_down) { return matrix.is_typed ? 1 : teams_down; }

Schedules matrix_candidates(const Job& job) {
  const SubgroupMatrix* matrix = half_matrix(job.target());
  if (!is_plain_product(job.group) || matrix == nullptr || !Gemm(job).is_half()) return {};
  const GemmSize size(job);
  Schedules schedules;
  for (const auto& [down, across, each, step, costs] : kMatrixTiles) {
    const int64_t threads = down * across * job.target().max_subgroup_size;
    const int64_t rows = down * each * matrix->m, columns = across * each * matrix->n;
    const int64_t operands = (rows * (step + 8) + columns * step + 8 * std::max(columns, step)) * 2;
    const int64_t results = strips_at_once(*matrix, down) * matrix->m * (columns + 8) * 4;
    const int64_t memory = matrix->is_typed ? operands + results : std::max(operands, results);
    // The invocations must share a row of the result, and each operand's tile, evenly.
    const bool is_even = 4 * threads >= columns && std::min(rows, columns) * step >= 8 * threads;
    if (size.depth < 16 || !is_even || !job.fits(threads, memory)) continue;
    const Schedule tile{
        {{"TILE_ROWS", rows}, {"TILE_COLUMNS", columns}, {"DOWN", each}, {"ACROSS", each}, {"STEP", step}}};
    add_with_splits(schedules, tile, costs, size, job.device());
  }
  return schedules;
}

void emit_matrix(const Job& job, const Schedule& tile) {
  const SubgroupMatrix& matrix = *half_matrix(job.target());
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"];
  const int64_t down = rows / tile["DOWN"] / matrix.m, across = columns / tile["ACROSS"] / matrix.n;
  Shader shader(job, tile);
  shader.include("matmul_matrix");
  use_subgroup_matrices(shader, matrix);
  shader.define("TEAMS_DOWN", down);
  shader.define("TEAMS_ACROSS", across);
  shader.define("STRIPS", strips_at_once(matrix, down));
  shader.define("LAYERS", tile["STEP"] / 16);
  finish_gemm(shader, {rows, columns, down * across * job.target().max_subgroup_size, tile["SPLITS"], tile["STEP"]});
}

}  // namespace

extern const Tier matmul_matrix_tier = {"matmul_matrix", matrix_candidates, emit_matrix};

}  // namespace weft::kernels
