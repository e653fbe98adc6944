// Register tiling, for results that fill the GPU with tiles.
#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

// A workgroup has down x across invocations, and each keeps rows_each x quads_each quads of the result.
struct RegisterTile {
  int64_t down, across, rows_each, quads_each, step;
  TileCosts costs;
};

constexpr RegisterTile kRegisterTiles[] = {
    {16, 8, 8, 2, 16, {11.0, 7.44e-06, 3.86e-04, 8.45e-02}},
    {16, 8, 6, 2, 16, {11.0, 7.90e-06, 2.41e-04, 7.63e-02}},
    {16, 8, 4, 1, 32, {9.0, 9.66e-06, 3.85e-04, 3.82e-02}},
};

Schedules tiled_candidates(const Job& job) {
  if (!is_plain_product(job.group)) return {};
  const GemmSize size(job);
  Schedules schedules;
  for (const auto& [down, across, rows_each, quads_each, step, costs] : kRegisterTiles) {
    const int64_t rows = down * rows_each, columns = across * quads_each * 4;
    if (!job.fits(down * across, (rows * (step + 4) + columns * step) * 4)) continue;
    const Schedule tile{{{"TILE_ROWS", rows},
                         {"TILE_COLUMNS", columns},
                         {"ROWS_EACH", rows_each},
                         {"QUADS_EACH", quads_each},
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
