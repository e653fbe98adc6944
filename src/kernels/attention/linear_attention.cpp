// The recurrent form of linear attention. One kernel gives the results, the final state, or both.
#include "ir/linear_attention.h"

#include "kernels/emit/hooks.h"
#include "kernels/emit/row_sums.h"

namespace weft::kernels {
namespace {

Schedules linear_candidates(const Job& job) {
  const Node& root = *job.group.root;
  if (!is_linear_recurrence(root)) return {};
  const int64_t team = power_of_two_within(divide_up(root.inputs[kLinearKey]->dim(-1).constant(), 8), 1, 32);
  const int64_t quads = divide_up(root.dim(-1).constant(), 4);
  // Wider tiles load each token's key fewer times, but the tokens take turns, so a busy GPU matters more.
  const int64_t busy_quads = size_class_of(Matrices::of(&root).batch) * quads / job.device().busy_workgroups();
  const int64_t tile = power_of_two_within(std::min(busy_quads, quads), divide_up<int64_t>(64, team), 256 / team);
  const int64_t width = round_up(divide_up(root.inputs[kLinearKey]->dim(-1).constant(), 4), team),
                threads = team * tile;
  const auto memory = [&](int64_t tokens) {
    return (tokens * (3 * width + 2 * tile + threads) + std::min<int64_t>(tokens, 2) * threads) * 16 +
           RowSums::kBytesEach;
  };
  int64_t tokens = root.inputs[kLinearKey]->dim(-2) == 1 ? 1 : std::min<int64_t>(team, 8);
  while (tokens > 1 && !job.fits(threads, memory(tokens))) tokens /= 2;
  return {{{{"TEAM", team}, {"QUADS", tile}, {"TOKENS", tokens}}}};
}

void emit_linear(const Job& job, const Schedule& schedule) {
  const Node* root = job.group.root;
  const bool attends = root->op == Op::linear_attention;
  const Node* final_state = !attends ? root : job.group.outputs.empty() ? nullptr : job.group.outputs[0].node;
  const Matrices keys = Matrices::of(root->inputs[kLinearKey]);
  const int64_t key_quads = divide_up(keys.columns.constant(), 4), value_quads = divide_up(root->dim(-1).constant(), 4);
  const int64_t tiles = divide_up(value_quads, schedule["QUADS"]);

  Shader shader(job, schedule);
  shader.include("linear_attention");
  shader.define("KEY_SIZE", keys.columns.constant());
  shader.define("KEY_QUADS", key_quads);
  shader.define("KEY_STEPS", divide_up(key_quads, schedule["TEAM"]));
  const int64_t chunk_quads = schedule["TOKENS"] * round_up(key_quads, schedule["TEAM"]);
  shader.define("KEY_LOADS", divide_up(chunk_quads, schedule["TEAM"] * schedule["QUADS"]));
  shader.define("VALUE_QUADS", value_quads);
  shader.define("COLUMN_TILES", tiles);
  shader.define("CORRECTS", std::get<DeltaRule>(root->attributes).corrects ? 1 : 0);
  shader.define_size("token_count", keys.rows);
  RowSums sums(shader, 1);
  for (size_t i = 0; const char* name : {"load_k", "load_v", "load_decay", "load_beta", "load_state"})
    define_load(shader, name, Matrices::of(root->inputs[i++]));
  define_load(shader, "load_q", attends ? Matrices::of(root->inputs[kLinearQuery]) : keys);
  sums.finish();
  define_plain_store(shader, "store_result", attends ? root : nullptr);
  define_plain_store(shader, "store_state", final_state);
  shader.finish(schedule["TEAM"] * schedule["QUADS"], keys.batch * tiles, keys.node->size() * root->dim(-1) * 8);
}

}  // namespace

extern const Tier linear_attention_tier = {"linear_attention", linear_candidates, emit_linear, true};

}  // namespace weft::kernels
