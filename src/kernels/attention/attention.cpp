// Flash attention in registers, for any device.
#include "kernels/attention/flash.h"

namespace weft::kernels {
namespace {

constexpr int64_t kQueriesDown = 16, kKeyQuadsAcross = 8;

// Each invocation has `rows_each` queries. For the costs, a query is one result whose depth is all its products.
struct QueryTile {
  int64_t rows_each;
  TileCosts costs;
};

constexpr QueryTile kQueryTiles[] = {
    {1, {9.0, 1.52e-05, 7.25e-03, 2.56e-04}},
    {2, {9.6, 1.13e-05, 1.22e-02, 3.03e-04}},
    {4, {10.3, 9.40e-06, 2.35e-02, 9.55e-04}},
};

int64_t value_steps(const Group& group) { return divide_up(group.anchor->dim(-1).constant(), 4 * kKeyQuadsAcross); }

Schedules attention_candidates(const Job& job) {
  if (!is_plain_attention(job.group)) return {};
  const AttentionOperands operands(job.group);
  const int64_t heads = size_class_of(operands.result.batch), rows = size_class_of(operands.result.rows);
  const int64_t width = 4 * kKeyQuadsAcross;
  const int64_t depth =
      round_up(operands.keys.rows.hint(), width) * (operands.key_size + round_up(operands.value_size, width));
  Schedules schedules;
  for (const auto& [rows_each, costs] : kQueryTiles) {
    if (rows_each > 1 && rows_each * value_steps(job.group) > 16) continue;
    const int64_t queries = kQueriesDown * rows_each;
    schedules.push_back({{{"ROWS_EACH", rows_each}},
                         job.device().microseconds(costs, heads * divide_up(rows, queries), queries, depth)});
  }
  return schedules;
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
