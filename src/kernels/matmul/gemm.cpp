#include "kernels/matmul/gemm.h"

#include "kernels/emit/partials.h"
#include "kernels/matmul/packed_codes.h"
#include "kir/split.h"
#include "passes/layout/axis_order.h"

namespace weft::kernels {
namespace {

// Batch axes along which the right operand repeats, as a weight does, are just more rows.
std::array<Matrices, 3> matrices_of_matmul(const Node* node) {
  const Node* b = node->inputs[1];
  int row_axes = 1;
  for (int axis = b->rank() - 3; axis >= 0 && (b->shape[axis] == 1 || repeats_along(*b, axis)); --axis) ++row_axes;
  Matrices right = Matrices::of(b, row_axes);
  right.rows = b->dim(-2);
  right.index = [=](const Expr& batch, const Expr& row, const Expr& column) {
    Index index = unflatten(batch, std::span(b->shape).first(b->rank() - 1 - row_axes));
    index.resize(b->rank() - 2);
    index.insert(index.end(), {b->dim(-2) == 1 ? 0 : row, column});
    return index;
  };
  return {Matrices::of(node->inputs[0], row_axes), right, Matrices::of(node, row_axes)};
}

// The batch is the groups of channels.
std::array<Matrices, 3> matrices_of_conv(const Node* node) {
  const Node *image = node->inputs[0], *filter = node->inputs[1];
  const Dim channels = filter->dim(-2), groups = image->dim(-1) / channels, outputs = node->dim(-1) / groups;
  const auto outer_axes = [](const Node* x) { return std::span(x->shape).first(x->rank() - 1); };
  const auto by_group = [&](const Node* x) {
    return Matrices{x, groups, product(outer_axes(x)), outputs,
                    [=](const Expr& group, const Expr& row, const Expr& column) {
                      Index index = unflatten(row, outer_axes(x));
                      index.push_back(groups == 1 ? column : group * outputs + column);
                      return index;
                    }};
  };
  const auto im2col = [=](const Expr& group, const Expr& row, const Expr& column) {
    const auto& [strides, dilations] = std::get<ConvWindow>(node->attributes);
    const Index tap = unflatten(column, outer_axes(filter));
    Index index = unflatten(row, outer_axes(node));
    for (size_t i = 0; i < strides.size(); ++i) index[i + 1] = index[i + 1] * strides[i] + tap[i] * dilations[i];
    index.push_back(groups == 1 ? tap.back() : group * channels + tap.back());
    return index;
  };
  return {Matrices{image, groups, product(outer_axes(node)), depth_of(*node), im2col}, by_group(filter),
          by_group(node)};
}

void define_result_sizes(Shader& shader, const Gemm& gemm, int64_t splits) {
  shader.module().aliases["Quad"] = gemm.sums.vector(4);
  shader.define_size("row_count", gemm.result.rows);
  shader.define_size("column_quads", ceil_div(gemm.result.columns, 4));
  shader.define_size("split_count", splits);
}

void define_operands(Shader& shader, const Gemm& gemm, const GemmTile& tile) {
  constexpr size_t kMostReadsAhead = 4;
  const bool as_halves = tile.operands == Operands::halves, is_by_column = gemm.is_by_column();
  const int64_t run = as_halves ? 8 : 4;
  const Dim depth = gemm.left.columns / tile.splits;
  shader.define_size("column_count", gemm.result.columns);
  shader.define_size("depth", depth);
  if (tile.step != 0) shader.include("matmul_tiles");
  if (tile.operands == Operands::own) return;
  shader.define("BY_COLUMN", is_by_column ? 1 : 0);
  shader.define_size("depth_runs", ceil_div(depth, run));
  const auto define_operand = [&](const std::string& side, const std::string& capital, const Matrices& matrices,
                                  int64_t lines) {
    const std::string name = "load_" + side;
    if (!as_halves) {
      define_load(shader, name, matrices, gemm.sums);
    } else if (!define_nibble_load(shader, name, matrices)) {
      define_half_load(shader, name, matrices);
    }
    if (tile.step == 0) return;
    const size_t reads = count_reads(shader.module().functions.back().body);
    shader.define(capital + "_AHEAD", reads <= kMostReadsAhead ? lines * tile.step / run / tile.threads : 0);
    shader.define(capital + "_PLACED", split_after_reads(shader.module(), "finish_" + side) ? 1 : 0);
  };
  define_operand("a", "A", gemm.left, tile.rows);
  define_operand("b", "B", is_by_column ? gemm.right.transposed() : gemm.right, tile.columns);
  if (tile.step == 0) return;
  shader.include("matmul_fetch");
  shader.module().aliases["Run"] = (as_halves ? kir::kU32 : gemm.sums).vector(4);
  shader.define("RUN", run);
  shader.define("WHOLE_STEPS", depth % tile.step == 0 ? 1 : 0);
}

// To the kernel, each split of the depth is one more matrix of the batch.
void define_partial_store(Shader& shader, const Gemm& gemm, const Partials& partials) {
  partials.define_store(shader);
  const Values x = {kir::named("batch"), kir::named("row"), kir::named("quad"),
                    kir::named("given", gemm.sums.vector(4))};
  Body body(shader, "store", x);
  const Value place = (x[0] * call("row_count", kir::kU32) + x[1]) * call("column_quads", kir::kU32) + x[2];
  body.run(call("store_partial", kir::kVoid, {place, x[3]}));
  body.finish();
  shader.note_origin(*gemm.result.node);
}

void emit_combination(const Gemm& gemm, const Partials& partials, int64_t splits, const Dim& quads) {
  constexpr int64_t kThreads = 128;
  Shader shader(gemm.job, "combine");
  shader.include("matmul_combine");
  shader.define("THREADS", kThreads);
  define_result_sizes(shader, gemm, splits);
  shader.define_size("batch_count", gemm.result.batch);
  partials.define_load(shader);
  define_store(shader, gemm.result);
  shader.finish(kThreads, ceil_div(quads, kThreads));
}

}  // namespace

Gemm::Gemm(const Job& job) : job(job), sums(kir::register_type(sum_type(job.group.anchor, job.program))) {
  const Node* node = job.group.anchor;
  auto [a, b, c] = node->op == Op::conv ? matrices_of_conv(node) : matrices_of_matmul(node);
  std::tie(left, right, result) = std::tuple(std::move(a), std::move(b), std::move(c));
}

bool Gemm::is_by_column() const {
  const std::vector<int64_t> strides = source_strides(right.node, job.group, job.program);
  return strides.end()[-2] <= 1 && strides.back() > 1;
}

bool Gemm::is_half() const {
  return job.program.precision.float_products.contains(result.node) ||
         (kernels::is_half(left.node, job.target()) && kernels::is_half(right.node, job.target()));
}

GemmSize::GemmSize(const Job& job) {
  const Gemm gemm(job);
  batch = size_class_of(gemm.result.batch);
  rows = size_class_of(gemm.result.rows);
  columns = size_class_of(gemm.result.columns);
  depth = size_class_of(gemm.left.columns);
  has_fixed_depth = gemm.left.columns.is_constant();
}

void add_with_splits(Schedules& schedules, Schedule tile, const TileCosts& costs, const GemmSize& size,
                     const DeviceModel& device) {
  constexpr int64_t kMostSplits = 16, kLeastSplitDepth = 256;
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"], step = tile["STEP"];
  int64_t& splits = tile.parameters.emplace_back("SPLITS", 1).second;
  tile.microseconds =
      device.microseconds(costs, size.workgroups(rows, columns), rows * columns, round_up(size.depth, step));
  schedules.push_back(tile);
  for (splits = 2; size.has_fixed_depth && splits <= kMostSplits && size.depth / splits >= kLeastSplitDepth; ++splits) {
    if (size.depth % (splits * step) != 0) continue;
    const int64_t partials = divide_up(splits * size.batch * size.rows * size.columns, device.units);
    tile.microseconds =
        device.microseconds(costs, splits * size.workgroups(rows, columns), rows * columns, size.depth / splits) +
        device.dispatch_microseconds + static_cast<double>(partials) / device.partials_per_microsecond;
    schedules.push_back(tile);
  }
}

void finish_gemm(Shader& shader, const GemmTile& tile) {
  const Gemm gemm(shader.job());
  const Matrices& result = gemm.result;
  const Dim row_tiles = ceil_div(result.rows, tile.rows), column_tiles = ceil_div(result.columns, tile.columns);
  const Dim quads = result.batch * result.rows * ceil_div(result.columns, 4);
  // Schedules that differ only in this share a shader.
  shader.module().constants.erase("SPLITS");
  define_result_sizes(shader, gemm, tile.splits);
  shader.define_size("row_tiles", row_tiles);
  shader.define_size("column_tiles", column_tiles);
  shader.define("THREADS", tile.threads);
  define_operands(shader, gemm, tile);

  std::optional<Partials> partials;
  if (tile.splits > 1) partials.emplace(gemm.job, sum_type(result.node, gemm.job.program), quads * tile.splits);
  partials ? define_partial_store(shader, gemm, *partials) : define_store(shader, result);
  shader.finish(tile.threads, result.batch * tile.splits * row_tiles * column_tiles,
                result.node->size() * gemm.left.columns * 2);
  if (partials) emit_combination(gemm, *partials, tile.splits, quads);
}

}  // namespace weft::kernels
