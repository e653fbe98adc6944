#include "kernels/attention/flash.h"

#include "kernels/attention/masks.h"

namespace weft::kernels {

AttentionOperands::AttentionOperands(const Group& group)
    : queries(Matrices::of(group.attention.query_key->inputs[0])),
      keys(Matrices::of(group.attention.query_key->inputs[1]).transposed()),
      values(Matrices::of(group.anchor->inputs[1])),
      result(Matrices::of(group.anchor)),
      key_size(queries.columns.constant()),
      value_size(result.columns.constant()) {}

void define_attention_operands(Shader& shader, const AttentionOperands& operands) {
  shader.define("KEY_QUADS", divide_up(operands.key_size, 4));
  shader.define("VALUE_QUADS", divide_up(operands.value_size, 4));
  shader.define_size("key_count", operands.keys.rows);
  for (const auto& [name, matrices] :
       {std::pair("load_q", &operands.queries), {"load_k", &operands.keys}, {"load_v", &operands.values}})
    shader.module().matrix ? define_half_load(shader, name, *matrices) : define_load(shader, name, *matrices);
  const Group::Attention& attention = shader.job().group.attention;
  define_transform(shader, "score", attention.scores, attention.query_key);
}

void define_normalizer(Shader& shader) {
  const Group::Attention& attention = shader.job().group.attention;
  shader.include("attention_softmax");
  shader.define("MASKED_ROWS_ARE_ZERO", attention.masked_rows_are_zero ? 1 : 0);
  shader.define("HAS_SINK", attention.sink != nullptr ? 1 : 0);
  if (attention.sink != nullptr) {
    define_load(shader, "load_sink", Matrices::of(attention.sink));
    return;
  }
  Body(shader, "load_sink", hook_arguments("quad")).finish(construct(kir::kF32.vector(4)));
}

void finish_flash_attention(Shader& shader, int64_t tile_queries, int64_t threads, int64_t value_splits) {
  const Group& group = shader.job().group;
  const AttentionOperands operands(group);
  const Matrices& result = operands.result;
  const Dim query_tiles = ceil_div(result.rows, tile_queries);
  shader.include("attention_keys");
  define_normalizer(shader);
  shader.define("SKIPS", define_may_attend(shader) ? 1 : 0);
  shader.define_size("batch_count", result.batch);
  shader.define_size("query_count", result.rows);
  shader.define_size("query_tiles", query_tiles);
  define_attention_operands(shader, operands);
  define_store(shader, result);
  shader.finish(threads, result.batch * query_tiles * value_splits,
                group.attention.query_key->size() * (operands.key_size + operands.value_size) * 2);
}

}  // namespace weft::kernels
