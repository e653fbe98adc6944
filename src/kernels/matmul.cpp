#include "base/text.h"
#include "kernels/hooks.h"
#include "kernels/layout.h"
#include "kernels/partials.h"
#include "kernels/scalar_code.h"
#include "kernels/tuning.h"
#include "passes/fuse_decoding.h"
#include "passes/trace.h"

namespace weft::kernels {
namespace {

// Batch axes along which the right operand repeats, as a weight does, are just more rows.
int count_row_axes(const Node& b) {
  int count = 1;
  for (int axis = b.rank() - 3; axis >= 0 && (b.shape[axis] == 1 || (b.op == Op::view && b.axes[axis] < 0)); --axis)
    ++count;
  return count;
}

bool is_stored_by_column(const Node& b, const Job& job) {
  const std::vector<int64_t> strides = source_strides(&b, job.group, job.program);
  return strides[b.rank() - 2] <= 1 && strides.back() > 1;
}

bool suits_dots(const Job& job, int row_axes) {
  if (job.group.twin != nullptr || job.group.norm != nullptr) return true;
  const Node& b = *job.group.anchor->inputs[1];
  const Dim rows = product(Matrices::of(*job.group.anchor, row_axes).rows);
  // Only packed weights gain enough to be worth a guard.
  return (rows.is_constant() || passes::packed_columns(b) != nullptr) && is_stored_by_column(b, job) &&
         passes::has_few_rows(*job.group.anchor, rows);
}

class MatmulKernels {
 public:
  explicit MatmulKernels(const Job& job)
      : job_(job),
        product_(*job.group.anchor),
        a_(*product_.inputs[0]),
        b_(*product_.inputs[1]),
        row_axes_(count_row_axes(b_)),
        result_(Matrices::of(product_, row_axes_)),
        size_{product(result_.batch), product(result_.rows), result_.columns, a_.shape.back(),
              is_stored_by_column(b_, job)},
        column_quads_(ceil_div(size_.columns, 4)),
        tiling_(tile_matmul(size_, is_half(&a_, job.target) && is_half(&b_, job.target), job.target)) {}

  void add() const {
    Shader shader(job_);
    shader.include(tiling_);
    define_result_sizes(shader);
    const Dim depth = size_.depth / tiling_.parts;
    const Dim row_tiles = ceil_div(size_.rows, tiling_.rows);
    const Dim column_tiles = ceil_div(size_.columns, tiling_.columns);
    shader.define("BY_COLUMN", size_.is_stored_by_column ? 1 : 0);
    shader.define_size("column_count", size_.columns);
    shader.define_size("depth", depth);
    shader.define_size("depth_runs", ceil_div(depth, tiling_.uses_subgroup_matrices ? 8 : 4));
    shader.define_size("row_tiles", row_tiles);
    shader.define_size("column_tiles", column_tiles);

    const Matrices right = Matrices::of_right_operand(b_, row_axes_);
    define_operands(shader, size_.is_stored_by_column ? right.transposed() : right, depth);
    std::optional<Partials> partials;
    if (tiling_.parts > 1)
      partials.emplace(job_, sum_type(product_.dtype), size_.batch * tiling_.parts * size_.rows * column_quads_);
    partials ? define_part_store(shader, *partials) : define_store(shader, result_);
    shader.finish(tiling_.kernel, tiling_.threads, size_.batch * tiling_.parts * row_tiles * column_tiles,
                  product_.size() * size_.depth * 2);
    if (partials) add_combination(*partials);
  }

 private:
  void define_result_sizes(Shader& shader) const {
    shader.add_code(format("alias Quad = vec4<{}>;\n", register_type(product_.dtype)));
    shader.define_size("row_count", size_.rows);
    shader.define_size("column_quads", column_quads_);
    shader.define_size("part_count", tiling_.parts);
  }

  void define_operands(Shader& shader, const Matrices& right, const Dim& depth) const {
    const Matrices left = Matrices::of(a_, row_axes_);
    const bool as_halves = tiling_.uses_subgroup_matrices;
    const auto define_operand = as_halves ? define_half_load : define_load;
    constexpr size_t kMostReadsAhead = 4;
    const bool is_a_ahead = define_operand(shader, "load_a", &a_, left) <= kMostReadsAhead;
    const bool is_b_ahead = define_operand(shader, "load_b", &b_, right) <= kMostReadsAhead;
    if (tiling_.step == 0) return;
    const int64_t runs = tiling_.step / (as_halves ? 8 : 4);
    shader.add_code(as_halves ? "alias Run = vec4u;\n" : "alias Run = Quad;\n");
    shader.define("WHOLE_STEPS", depth % tiling_.step == 0 ? 1 : 0);
    shader.define("A_AHEAD", is_a_ahead ? tiling_.rows * runs / tiling_.threads : 0);
    shader.define("B_AHEAD", is_b_ahead ? tiling_.columns * runs / tiling_.threads : 0);
  }

  // To the kernel, each part of the depth is one more matrix of the batch.
  void define_part_store(Shader& shader, const Partials& partials) const {
    partials.define_store(shader);
    Body body(shader);
    body.line("store_part((batch * row_count() + row) * column_quads() + quad, given);");
    body.define("store(batch: u32, row: u32, quad: u32, given: Quad)");
    shader.note_origin(product_);
  }

  void add_combination(const Partials& partials) const {
    constexpr uint32_t kThreads = 128;
    Shader shader(job_);
    shader.include("matmul_combine");
    shader.define("THREADS", kThreads);
    define_result_sizes(shader);
    shader.define_size("batch_count", size_.batch);
    partials.define_load(shader);
    define_store(shader, result_);
    shader.finish("combine", kThreads, ceil_div(size_.batch * size_.rows * column_quads_, kThreads));
  }

  const Job& job_;
  const Node &product_, &a_, &b_;
  int row_axes_;
  Matrices result_;
  MatmulSize size_;
  Dim column_quads_;
  Tiling tiling_;
};

}  // namespace

void add_matmul(const Job& job) {
  const int row_axes = count_row_axes(*job.group.anchor->inputs[1]);
  suits_dots(job, row_axes) ? add_dots(job, row_axes) : MatmulKernels(job).add();
}

}  // namespace weft::kernels
