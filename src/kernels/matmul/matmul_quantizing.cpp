// For a few rows that the group's prologue quantises.
#include "kernels/matmul/gemm.h"

namespace weft::kernels {
namespace {

Schedules quantizing_candidates(const Job& job) {
  const Group::Prologue& prologue = job.group.prologue;
  if (prologue.operand == nullptr || !prologue.reductions.empty()) return {};
  const Matrices result = Gemm(job).result;
  // Wider tiles load the rows fewer times, and narrower ones make more workgroups.
  const int64_t across = result.columns.hint() >= 8 * job.device().busy_workgroups() ? 16 : 8;
  const int64_t rows = result.rows == 1 ? 1 : 4, threads = job.fits(256, 256 * rows * 16) ? 256 : 128;
  return {{{{"ROWS", rows}, {"ACROSS", across}, {"SLICES", threads / across}}}};
}

void emit_quantizing(const Job& job, const Schedule& tile) {
  Shader shader(job, tile);
  shader.include("matmul_blocks");
  shader.include("matmul_block_load");
  shader.include("matmul_quantizing");
  finish_gemm(shader, {tile["ROWS"], tile["ACROSS"] * 4, tile["ACROSS"] * tile["SLICES"]});
}

}  // namespace

extern const Tier matmul_quantizing_tier = {"matmul_quantizing", quantizing_candidates, emit_quantizing, true};

}  // namespace weft::kernels
