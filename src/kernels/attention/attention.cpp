// Flash attention in registers, for any device.
#include "kernels/attention/flash.h"

namespace weft::kernels {
namespace {

constexpr int64_t kQueriesDown = 16, kKeyQuadsAcross = 8;

int64_t value_steps(const Group& group) { return divide_up(group.anchor->dim(-1).constant(), 4 * kKeyQuadsAcross); }

Schedules attention_candidates(const Job& job) {
  if (!is_plain_attention(job.group)) return {};
  const Matrices result = Matrices::of(job.group.anchor);
  const int64_t heads = size_class_of(result.batch), rows = size_class_of(result.rows);
  int64_t rows_each = 4;
  while (rows_each > 1 && (rows_each * value_steps(job.group) > 16 ||
                           heads * (rows / (kQueriesDown * rows_each)) < job.device().busy_workgroups(2)))
    rows_each /= 2;
  return {{{{"ROWS_EACH", rows_each}}}};
}

void emit_attention(const Job& job, const Schedule& tile) {
  Shader shader(job, tile);
  shader.include("attention");
  shader.define("DOWN", kQueriesDown);
  shader.define("ACROSS", kKeyQuadsAcross);
  shader.define("KEY_LOADS", kKeyQuadsAcross * 4 / kQueriesDown);
  shader.define("VALUE_STEPS", value_steps(job.group));
  finish_flash_attention(shader, kQueriesDown * tile["ROWS_EACH"], kQueriesDown * kKeyQuadsAcross);
}

}  // namespace

extern const Tier attention_tier = {"attention", attention_candidates, emit_attention};

}  // namespace weft::kernels
