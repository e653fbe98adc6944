// Register tiling, for results that fill the GPU with tiles.
#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

// A workgroup computes rows x columns of the result, and each invocation a square of `each`.
struct RegisterTile {
  int64_t rows, columns, each, step;
  TileCosts costs;
};

constexpr RegisterTile kRegisterTiles[] = {
    {128, 64, 8, 16, {9.7, 6.52e-06, 1.50e-04, 5.13e-02}},
    {64, 32, 4, 16, {9.7, 9.00e-06, 7.38e-05, 3.59e-02}},
};

Schedules tiled_candidates(const Job& job) {
  if (!is_plain_product(job.group)) return {};
  const GemmSize size(job);
  Schedules schedules;
  for (const auto& [rows, columns, each, step, costs] : kRegisterTiles) {
    if (!job.fits(rows * columns / (each * each), (rows + columns) * step * 4)) continue;
    const Schedule tile{{{"TILE_ROWS", rows},
                         {"TILE_COLUMNS", columns},
                         {"ROWS_EACH", each},
                         {"QUADS_EACH", each / 4},
                         {"STEP", step}}};
    add_with_splits(schedules, tile, costs, size, job.device());
  }
  return schedules;
}

void emit_tiled(const Job& job, const Schedule& tile) {
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"];
  const int64_t down = rows / tile["ROWS_EACH"], across = columns / tile["QUADS_EACH"] / 4;
  Shader shader(job, tile);
  shader.include("matmul_blocks");
  shader.include("matmul_tiled");
  shader.define("DOWN", down);
  shader.define("ACROSS", across);
  shader.define("LAYERS", tile["STEP"] / 4);
  shader.define("LATER_QUADS", (tile["ROWS_EACH"] - 1) * tile["QUADS_EACH"]);
  finish_gemm(shader, {rows, columns, down * across, tile["SPLITS"], tile["STEP"]});
}

}  // namespace

extern const Tier matmul_tiled_tier = {"matmul_tiled", tiled_candidates, emit_tiled};

}  // namespace weft::kernels
