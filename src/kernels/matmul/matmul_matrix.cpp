// Subgroup matrices: tensor cores for f16 operands, or the f32 matrices of Apple's GPUs.
#include <numeric>

#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

// A workgroup has teams_down x teams_across subgroups, and each keeps down x across matrices.
struct MatrixTile {
  int64_t teams_down, teams_across, down, across, step;
  TileCosts costs;
};

// NVIDIA's Vulkan driver gives a unit 48 KiB of workgroup memory in all. These leave room for two workgroups or more,
// so that one multiplies while another loads. The last is for results that give a unit only one.
constexpr MatrixTile kMatrixTiles[] = {
    {2, 2, 4, 4, 32, {9.0, 8.68e-07, 3.70e-04, 2.30e-02}}, {2, 2, 4, 2, 32, {9.0, 1.10e-06, 3.00e-04, 1.90e-02}},
    {2, 2, 3, 2, 64, {9.0, 1.27e-06, 4.00e-04, 9.66e-03}}, {2, 2, 2, 2, 32, {9.2, 1.37e-06, 2.40e-04, 1.45e-02}},
    {4, 1, 2, 2, 32, {9.0, 1.74e-06, 3.50e-04, 1.34e-02}}, {2, 4, 1, 1, 64, {9.0, 2.17e-06, 2.60e-04, 6.93e-03}},
    {2, 4, 2, 1, 64, {9.0, 1.71e-06, 2.60e-04, 7.00e-03}}, {2, 4, 4, 2, 64, {9.0, 1.17e-06, 3.00e-04, 4.00e-03}},
};

// How many of a subgroup's matrices go to the epilogue at once. Typed sums cannot reuse the operands' memory.
int64_t matrices_at_once(const SubgroupMatrix& matrix, int64_t across) { return matrix.is_typed ? 1 : across; }

// Matrices of f32 use the ordinary arithmetic units. They are priced just above register tiles, for the tuner to try.
constexpr MatrixTile kFloatMatrixTiles[] = {{2, 2, 4, 4, 32, {11.0, 1.0e-05, 3.9e-04, 8.5e-02}}};

const SubgroupMatrix* matrix_for(const Job& job) {
  const Gemm gemm(job);
  const SubgroupMatrix* half = gemm.is_half() ? half_matrix(job.target()) : nullptr;
  return half != nullptr || gemm.sums != kir::kF32 ? half : matrix_of(DType::f32, job.target());
}

Schedules matrix_candidates(const Job& job) {
  if (!is_plain_product(job.group) || job.target().subgroup_matrices.empty()) return {};
  const SubgroupMatrix* matrix = matrix_for(job);
  if (matrix == nullptr) return {};
  const int64_t run = matrix->component == DType::f16 ? 8 : 4;
  const auto tiles = run == 8 ? std::span<const MatrixTile>(kMatrixTiles) : kFloatMatrixTiles;
  const GemmSize size(job);
  Schedules schedules;
  for (const auto& [teams_down, teams_across, down, across, step, costs] : tiles) {
    const int64_t threads = teams_down * teams_across * job.target().max_subgroup_size;
    const int64_t rows = teams_down * down * matrix->m, columns = teams_across * across * matrix->n;
    const int64_t operands = ((rows + columns) * step / run + rows + std::max(columns, step)) * 16;
    const int64_t width = teams_across * matrices_at_once(*matrix, across) * matrix->n;
    const int64_t results = teams_down * matrix->m * (width + 8) * 4;
    const int64_t memory = matrix->is_typed ? operands + results : std::max(operands, results);
    // The invocations must share a row of the result, and each operand's tile, evenly.
    const bool is_even = 4 * threads % width == 0 && std::gcd(rows, columns) * step % (run * threads) == 0;
    if (size.depth < 16 || !is_even || !job.fits(threads, memory)) continue;
    const Schedule tile{
        {{"TILE_ROWS", rows}, {"TILE_COLUMNS", columns}, {"DOWN", down}, {"ACROSS", across}, {"STEP", step}}};
    add_with_splits(schedules, tile, costs, size, job.device());
  }
  return schedules;
}

void emit_matrix(const Job& job, const Schedule& tile) {
  const SubgroupMatrix& matrix = *matrix_for(job);
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"];
  const int64_t down = rows / tile["DOWN"] / matrix.m, across = columns / tile["ACROSS"] / matrix.n;
  const int64_t at_once = matrices_at_once(matrix, tile["ACROSS"]);
  Shader shader(job, tile);
  shader.include("matmul_matrix");
  use_subgroup_matrices(shader, matrix);
  shader.define("TEAMS_DOWN", down);
  shader.define("TEAMS_ACROSS", across);
  shader.define("AT_ONCE", at_once);
  shader.define("LINES_IN_FLIGHT", std::max<int64_t>(at_once, 2));
  shader.define("ROUNDS", tile["DOWN"] * tile["ACROSS"] / at_once);
  const int64_t threads = down * across * job.target().max_subgroup_size;
  finish_gemm(shader, {rows, columns, threads, tile["SPLITS"], tile["STEP"],
                       matrix.component == DType::f16 ? Operands::halves : Operands::quads});
}

}  // namespace

extern const Tier matmul_matrix_tier = {"matmul_matrix", matrix_candidates, emit_matrix};

}  // namespace weft::kernels
