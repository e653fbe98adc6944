#include <algorithm>

#include "base/text.h"
#include "kernels/hooks.h"
#include "kernels/scalar_code.h"
#include "kernels/tuning.h"

namespace weft::kernels {
namespace {

// Batch axes along which the right operand repeats, as a weight does, are just more rows.
int count_row_axes(const Node& b) {
  int count = 1;
  for (int axis = b.rank() - 3; axis >= 0 && (b.shape[axis] == 1 || (b.op == Op::view && b.axes[axis] < 0)); --axis) ++count;
  return count;
}

// Whether rounding the operand to f16 loses nothing that the model asked for.
bool is_half(const Node* x) {
  while (is_view(*x) || (passes::is_float_cast(x) && x->dtype != DType::f16)) x = x->inputs[0];
  return x->dtype == DType::f16;
}

}  // namespace

void add_matmul(const Job& job) {
  const Node& product = *job.group.anchor;
  const Node* a = product.inputs[0];
  const Node* b = product.inputs[1];
  const int row_axes = count_row_axes(*b);
  const Matrices result = Matrices::of(product, row_axes);
  Matrices right = Matrices::of(*b, row_axes);
  std::fill(right.rows.begin(), right.rows.end() - 1, 1);

  const MatmulSize size{ir::product(result.batch), ir::product(result.rows), result.columns, a->shape.back()};
  const MatmulTiling tiling = tile_matmul(size, is_half(a) && is_half(b), job.target);

  Shader shader(job);
  shader.include(tiling.kernel);
  for (const auto& [name, value] : tiling.constants) shader.define(name, value);
  if (tiling.matrix) {
    for (const char* directive : {"enable f16", "enable subgroups", "enable chromium_experimental_subgroup_matrix",
                                  "diagnostic(off, chromium.subgroup_matrix_uniformity)"}) {
      shader.add_directive(directive);
    }
    shader.use_subgroup_id();
  }
  shader.add_code(format("alias Quad = vec4<{}>;\n", register_type(product.dtype)));
  const Dim row_tiles = ceil_div(size.rows, tiling.rows);
  const Dim column_tiles = ceil_div(size.columns, tiling.columns);
  shader.define_size("row_count", size.rows);
  shader.define_size("column_quads", ceil_div(size.columns, 4));
  shader.define_size("depth", size.depth);
  shader.define_size("depth_quads", ceil_div(size.depth, 4));
  shader.define_size("row_tiles", row_tiles);
  shader.define_size("column_tiles", column_tiles);
  define_load(shader, "load_a", a, Matrices::of(*a, row_axes));
  define_load(shader, "load_b", b, right);
  define_store(shader, result);
  shader.finish(tiling.kernel, tiling.threads, size.batch * row_tiles * column_tiles, product.size() * size.depth * 2);
}

}  // namespace weft::kernels
