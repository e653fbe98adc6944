#include "kernels/hooks.h"

namespace weft::kernels {

void add_staged_matmul(const Job& job) {
  const Node& anchor = *job.group.anchor;
  const Node *a = anchor.inputs[0], *b = anchor.inputs[1];
  const int row_axes = anchor.rank() - 1;
  const Matrices result = Matrices::of(anchor, row_axes);
  const Matrices right = Matrices::of_right_operand(*b, row_axes);

  const Dim rows = product(result.rows), depth = a->shape.back();
  const Tiling tiling = tile_staged_matmul(rows, result.columns);
  const Dim row_tiles = ceil_div(rows, tiling.rows), column_quads = ceil_div(result.columns, 4);

  Shader shader(job);
  shader.include(tiling);
  shader.define_size("row_count", rows);
  shader.define_size("row_tiles", row_tiles);
  shader.define_size("column_quads", column_quads);
  shader.define_size("depth", depth);
  shader.define_size("depth_quads", ceil_div(depth, 4));
  define_load(shader, "load_a", a, Matrices::of(*a, row_axes));
  define_load(shader, "load_b", b, right);
  define_store(shader, result);
  shader.finish(tiling.kernel, tiling.threads, row_tiles * ceil_div(column_quads, tiling.columns / 4),
                anchor.size() * depth * 2);
}

}  // namespace weft::kernels
