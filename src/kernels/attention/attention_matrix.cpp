// Flash attention on tensor cores.
#include "kernels/attention/flash.h"

namespace weft::kernels {
namespace {

// A workgroup has this many subgroups, each with one matrix of queries, and takes `keys` at a time. Values wider than
// about `values` are split among workgroups.
struct AttentionTile {
  int64_t subgroups, keys, values;
  TileCosts costs;
};

constexpr AttentionTile kAttentionTiles[] = {
    {4, 16, 128, {19.6, 2.86e-06, 6.87e-03, 5.30e-06}},
    {4, 32, 128, {19.6, 2.12e-06, 1.42e-02, 2.71e-10}},
    {8, 16, 64, {19.6, 1.34e-06, 1.65e-02, 3.08e-04}},
};

// A schedule's sizes, with the operands padded to whole matrices.
struct AttentionWidths {
  AttentionWidths(const Job& job, const Schedule& tile)
      : matrix(*half_matrix(job.target())),
        queries(tile["TILE_QUERIES"]),
        keys(tile["TILE_KEYS"]),
        threads(queries / matrix.m * job.target().max_subgroup_size),
        key(round_up(job.group.attention.query_key->inputs[0]->dim(-1).constant(), matrix.k)),
        value(round_up(divide_up(job.group.anchor->dim(-1).constant(), tile["VALUE_SPLITS"]), matrix.n)) {}

  const SubgroupMatrix& matrix;
  int64_t queries, keys, threads, key, value;
};

Schedules matrix_attention_candidates(const Job& job) {
  const SubgroupMatrix* matrix = half_matrix(job.target());
  if (!is_plain_attention(job.group) || matrix == nullptr) return {};
  const AttentionOperands operands(job.group);
  const auto is_f16 = [&](const Matrices& operand) { return is_half(operand.node, job.target()); };
  if (!is_f16(operands.queries) || !is_f16(operands.keys) || !is_f16(operands.values)) return {};
  const int64_t query_count = size_class_of(operands.result.rows);
  if (query_count < matrix->m) return {};

  Schedules schedules;
  for (const AttentionTile& row : kAttentionTiles) {
    const int64_t splits = divide_up(operands.value_size, row.values * 5 / 4);
    Schedule tile{{{"TILE_QUERIES", row.subgroups * matrix->m}, {"TILE_KEYS", row.keys}, {"VALUE_SPLITS", splits}}};
    const auto [unused, queries, keys, threads, key, value] = AttentionWidths(job, tile);
    const int64_t memory = keys * (key + value + 16) * 2 + queries * (keys * 6 + 32) + threads * 4 + 32;
    if (!job.fits(threads, memory) || threads < queries || keys * queries < 8 * threads) continue;
    // Each query is one result, whose depth is all its products.
    const int64_t depth = round_up(operands.keys.rows.hint(), keys) * (operands.key_size + value);
    const int64_t workgroups = size_class_of(operands.result.batch) * splits * divide_up(query_count, queries);
    tile.microseconds = job.device().microseconds(row.costs, workgroups, queries, depth);
    schedules.push_back(std::move(tile));
  }
  return schedules;
}

void emit_matrix_attention(const Job& job, const Schedule& tile) {
  const AttentionOperands operands(job.group);
  const auto [matrix, queries, keys, threads, key, value] = AttentionWidths(job, tile);
  Shader shader(job, tile);
  shader.include("attention_matrix");
  use_subgroup_matrices(shader, matrix);
  shader.define("THREADS", threads);
  shader.define("QUADS_EACH", keys * queries / threads / 4);
  shader.define("OCTETS_EACH", keys * queries / threads / 8);
  shader.define("SCORE_MATRICES", keys / matrix.n);
  shader.define("WEIGHT_MATRICES", keys / matrix.k);
  shader.define("KEY_OCTETS", divide_up(operands.key_size, 8));
  shader.define("KEY_MATRICES", key / matrix.k);
  shader.define("KEY_LOADS", divide_up(keys * key / 8, threads));
  shader.define("VALUE_OCTETS", divide_up(operands.value_size, 8));
  shader.define("VALUE_MATRICES", value / matrix.n);
  shader.define("VALUE_BLOCKS", divide_up(value, keys));
  shader.define("VALUE_LOADS", divide_up(keys * value / 8, threads));
  finish_flash_attention(shader, queries, threads, tile["VALUE_SPLITS"]);
}

}  // namespace

extern const Tier attention_matrix_tier = {"attention_matrix", matrix_attention_candidates, emit_matrix_attention,
                                           true};

}  // namespace weft::kernels
