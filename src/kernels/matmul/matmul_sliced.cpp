// Sliced-K, for results too small to fill the GPU: the invocations of a workgroup share the depth.
#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

// Measured for a tile of 4 x 32.
constexpr TileCosts kSlicedCosts = {9.7, 1.78e-05, 6.59e-05, 5.97e-03};

Schedules sliced_candidates(const Job& job) {
  if (!is_plain_product(job.group)) return {};
  const GemmSize size(job);
  const DeviceModel& device = job.device();
  const int64_t across = power_of_two_within(divide_up(size.columns, 4), 1, 8);
  // Such a depth is loaded lane by lane, each behind a branch if it is padded. Many rows of those are slow to compile.
  int64_t rows_each = power_of_two_within(size.rows, 1, size.depth % 4 == 0 ? 8 : 2);
  if (rows_each == 8 && size.workgroups(8, across * 4) < device.busy_workgroups(2)) rows_each = 4;
  const int64_t teams = (rows_each == 8 ? 128 : 256) / across;
  int64_t slices = power_of_two_within(size.depth / 16, 1, std::min<int64_t>(teams, 32));
  while (slices > 1 && size.workgroups(teams / slices * 2 * rows_each, across * 4) >= device.busy_workgroups(4))
    slices /= 2;
  int64_t down = power_of_two_within(divide_up(size.rows, rows_each), 1, teams / slices), layers = slices;
  if (job.target().zeroes_serially) {
    // Zeroing a quad for every sum would take longer than the products. A turn costs only a barrier.
    constexpr int64_t kMostTurns = 8, kMostQuads = 256;
    layers = divide_up(slices, kMostTurns);
    down = std::min(down, kMostQuads / (layers * rows_each * across));
  }

  if (!job.fits(across * down * slices, layers * down * rows_each * across * 16)) (layers > 1 ? layers : down) /= 2;
  // A narrow result has a narrow tile, which has less to spread the loads of its rows over.
  const int64_t width = std::min<int64_t>(32, 8 * across);
  return {{{{"ACROSS", across}, {"DOWN", down}, {"ROWS_EACH", rows_each}, {"SLICES", slices}, {"LAYERS", layers}},
           device.microseconds(kSlicedCosts, size.workgroups(4, width), 4 * width, round_up(size.depth, 4))}};
}

void emit_sliced(const Job& job, const Schedule& tile) {
  Shader shader(job, tile);
  shader.include("matmul_blocks");
  shader.include("matmul_block_load");
  shader.include("matmul_sliced");
  shader.define("LATER_TURNS", tile["SLICES"] / tile["LAYERS"] - 1);
  finish_gemm(shader,
              {tile["DOWN"] * tile["ROWS_EACH"], tile["ACROSS"] * 4, tile["ACROSS"] * tile["DOWN"] * tile["SLICES"]});
}

}  // namespace

extern const Tier matmul_sliced_tier = {"matmul_sliced", sliced_candidates, emit_sliced};

}  // namespace weft::kernels
