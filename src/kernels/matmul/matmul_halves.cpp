// Register tiling in f16, which most GPUs multiply twice as fast as f32.
#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

// A workgroup has down x across invocations, and each keeps `rows_each` rows of eight columns.
struct HalfTile {
  int64_t down, across, rows_each;
  TileCosts costs;
};

constexpr HalfTile kHalfTiles[] = {
    {16, 8, 4, {11.0, 5.33e-06, 2.22e-04, 3.32e-02}},
    {32, 4, 2, {10.9, 6.18e-06, 1.65e-04, 2.58e-02}},
};
// The error grows as the root of this. At 32 it is about three times that of rounding the result.
constexpr int64_t kHalfStep = 32;

Schedules halves_candidates(const Job& job) {
  if (!is_plain_product(job.group) || !job.target().shader_f16 || !job.device().multiplies_halves) return {};
  // Sums of bytes must be exact, and a model that asked for tensor cores has not asked for this.
  const auto is_f16 = [](const Node* operand) { return is_half(operand, {}); };
  if (!std::ranges::all_of(job.group.anchor->inputs, is_f16)) return {};
  const GemmSize size(job);
  if (size.depth < kHalfStep) return {};
  Schedules schedules;
  for (const auto& [down, across, rows_each, costs] : kHalfTiles) {
    const Schedule tile{
        {{"TILE_ROWS", down * rows_each}, {"TILE_COLUMNS", across * 8}, {"ROWS_EACH", rows_each}, {"STEP", kHalfStep}}};
    add_with_splits(schedules, tile, costs, size, job.device());
  }
  return schedules;
}

void emit_halves(const Job& job, const Schedule& tile) {
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"];
  const int64_t down = rows / tile["ROWS_EACH"], across = columns / 8;
  Shader shader(job, tile);
  shader.include("matmul_halves");
  shader.module().aliases["Pair"] = kir::kF16.vector(2);
  shader.define("DOWN", down);
  shader.define("ACROSS", across);
  shader.define("LAYERS", kHalfStep / 8);
  shader.define("QUADS", 2 * tile["ROWS_EACH"]);
  shader.define("LATER_QUADS", 2 * tile["ROWS_EACH"] - 1);
  finish_gemm(shader, {rows, columns, down * across, tile["SPLITS"], kHalfStep, Operands::halves});
}

}  // namespace

extern const Tier matmul_halves_tier = {"matmul_halves", halves_candidates, emit_halves};

}  // namespace weft::kernels
