#include "base/math.h"
#include "base/text.h"
#include "kernels/hooks.h"
#include "kernels/masks.h"
#include "kernels/tuning.h"

namespace weft::kernels {

void add_attention(const Job& job) {
  const passes::Group& group = job.group;
  const Node* queries = group.query_key->inputs[0];
  const Node* keys = group.query_key->inputs[1];
  const Node* values = group.anchor->inputs[1];
  const Matrices result = Matrices::of(*group.anchor);
  const Dim batch = product(result.batch);
  const Dim key_count = keys->shape.back();
  const int64_t key_size = queries->shape.back().constant();
  const int64_t value_size = result.columns.constant();
  const bool are_half = is_half(queries, job.target) && is_half(keys, job.target) && is_half(values, job.target);
  const Tiling tiling = tile_attention({batch, result.rows[0], key_count, key_size, value_size}, are_half, job.target);
  const Dim query_tiles = ceil_div(result.rows[0], tiling.rows);

  Shader shader(job);
  shader.include(tiling);
  shader.define("KEY_QUADS", divide_up(key_size, 4));
  shader.define("VALUE_QUADS", divide_up(value_size, 4));
  shader.define("MASKED_ROWS_ARE_ZERO", group.masked_rows_are_zero ? 1 : 0);
  shader.define("SKIPS", define_may_attend(shader) ? 1 : 0);
  shader.define_size("batch_count", batch);
  shader.define_size("query_count", result.rows[0]);
  shader.define_size("query_tiles", query_tiles);
  shader.define_size("key_count", key_count);
  const auto define_operand = tiling.uses_subgroup_matrices ? define_half_load : define_load;
  define_operand(shader, "load_q", queries, Matrices::of(*queries));
  define_operand(shader, "load_k", keys, Matrices::of(*keys).transposed());
  define_operand(shader, "load_v", values, Matrices::of(*values));
  define_transform(shader, "score", group.scores, group.query_key);
  define_store(shader, result);
  shader.finish(tiling.kernel, tiling.threads, batch * query_tiles * tiling.parts,
                group.query_key->size() * (key_size + value_size) * 2);
}

}  // namespace weft::kernels
