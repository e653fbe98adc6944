// Flash decoding: attention for a lone query, whose keys are cut into SPLITS. The number of workgroups does not depend
// on the number of keys, so a growing cache changes only uniforms.
#include "kernels/attention/flash.h"
#include "kernels/emit/partials.h"
#include "kernels/emit/row_sums.h"
#include "kernels/primitives/append.h"
#include "passes/fuse/merge_groups.h"
#include "passes/trace.h"

namespace weft::kernels {
namespace {

constexpr int64_t kTileKeys = 32, kKeyTeam = 8, kDecodingThreads = kTileKeys * kKeyTeam;

// Where an element of the keys or values is stored.
passes::Trace source_of(const Job& job, const Matrices& operand, const Expr& batch, const Expr& key,
                        const Expr& column) {
  const auto is_stored = [&](const Node* node) { return job.program.stored.contains(node); };
  return passes::trace(operand.node, operand.index(batch, key, column), is_stored);
}

// How many neighbouring queries have the same keys and values, as in grouped-query attention.
int64_t count_sharing_heads(const Job& job, const AttentionOperands& operands) {
  // With the products and row sums of the most heads, the most quads of queries fill WebGPU's default workgroup memory.
  constexpr int64_t kMostHeads = 8, kMostQueryQuads = 320;
  const Dim& batch = operands.result.batch;
  int64_t heads = std::min({kMostHeads, kDecodingThreads / divide_up(operands.value_size, 4),
                            kMostQueryQuads / divide_up(operands.key_size, 4)});
  const auto is_shared = [&](const Matrices& operand) {
    const Expr first = Expr::variable("first", batch / heads) * heads;
    return source_of(job, operand, first, 0, 0).index ==
           source_of(job, operand, first + Expr::variable("head", heads), 0, 0).index;
  };
  while (heads > 1 && !(batch % heads == 0 && is_shared(operands.keys) && is_shared(operands.values))) --heads;
  return heads;
}

Schedules decoding_candidates(const Job& job) {
  if (!passes::has_lone_query(job.group)) return {};
  constexpr int64_t kMostSplits = 64;
  const AttentionOperands operands(job.group);
  const Dim& keys = operands.keys.rows;
  const int64_t heads = count_sharing_heads(job, operands);
  const int64_t wanted = divide_up(job.device().busy_workgroups(4), operands.result.batch.hint() / heads);
  const int64_t tiles = keys.is_constant() ? divide_up(keys.constant(), kTileKeys) : kMostSplits;
  return {{{{"HEADS", heads}, {"SPLITS", std::min({wanted, tiles, kMostSplits})}}}};
}

// Workgroups that share a cache's last entry all write it, with the same bits.
void define_extension(Shader& shader, const AttentionOperands& operands) {
  const Job& job = shader.job();
  Body body(shader, "extend_caches", {kir::named("batch"), kThread});
  // The first invocations are busy with the queries.
  int64_t first_thread = kDecodingThreads;
  for (const Matrices* operand : {&operands.keys, &operands.values}) {
    const Node* cache = source_of(job, *operand, 0, 0, 0).source;
    if (!job.group.has_output(Group::Output::Kind::cache, cache)) continue;
    const int64_t quads = cache->dim(-1).constant() / 4;
    first_thread = std::max<int64_t>(first_thread - quads, 0);
    const Value quad = body.let(kThread - first_thread);
    body.when(quad < quads, [&] {
      const Expr batch = Expr::variable("batch", operand->batch), first = body.variable(quad, quads) * 4;
      Lanes lanes;
      for (int lane = 0; lane < 4; ++lane)
        lanes.push_back(source_of(job, *operand, batch, operand->rows - 1, first + lane).index);
      store_entries(body, cache, lanes);
    });
  }
  body.finish();
  shader.define("EXTENDS_CACHES", is_plain_attention(job.group) ? 0 : 1);
}

void emit_decoding(const Job& job, const Schedule& schedule) {
  const AttentionOperands operands(job.group);
  const Dim &batch = operands.result.batch, &keys = operands.keys.rows;
  const int64_t key_quads = divide_up(operands.key_size, 4), value_quads = divide_up(operands.value_size, 4);
  const int64_t splits = schedule["SPLITS"];
  const Dim keys_each = ceil_div(keys, splits * kTileKeys) * kTileKeys;
  const Partials partials(job, DType::f32, batch * splits * (value_quads + 1));

  Shader shader(job, schedule);
  shader.include("attention_decoding");
  shader.define("TEAM", kKeyTeam);
  shader.define("TILE_KEYS", kTileKeys);
  shader.define("TILE_QUADS", kTileKeys / 4);
  shader.define("KEY_STEPS", divide_up(key_quads, kKeyTeam));
  shader.define_size("keys_each", keys_each);
  RowSums sums(shader, schedule["HEADS"]);
  define_attention_operands(shader, operands);
  define_extension(shader, operands);
  sums.finish();
  partials.define_store(shader);
  shader.finish(kDecodingThreads, batch / schedule["HEADS"] * splits,
                job.group.attention.query_key->size() * (key_quads + value_quads) * 8);

  const int64_t team = std::min({kDecodingThreads / value_quads, splits, int64_t{16}});
  Shader combination(job, "combine");
  combination.include("attention_combine");
  combination.define("SPLITS", splits);
  combination.define("VALUE_QUADS", value_quads);
  combination.define("TEAM", team);
  combination.define("SPLITS_EACH", divide_up(splits, team));
  define_normalizer(combination);
  combination.define_size("key_count", keys);
  combination.define_size("keys_each", keys_each);
  partials.define_load(combination);
  define_store(combination, operands.result);
  combination.finish(team * value_quads, batch);
}

}  // namespace

extern const Tier attention_decoding_tier = {"attention_decoding", decoding_candidates, emit_decoding, true};

}  // namespace weft::kernels
