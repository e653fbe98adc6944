// Packed dot products: for products of bytes, which stay exact, and for 4-bit weights whose model allows int8
// activations. A first kernel puts the rows in scratch space, as five planes of quads for each step. Integer columns
// get one too.
#include "kernels/emit/partials.h"
#include "kernels/matmul/gemm.h"
#include "kernels/matmul/packed_codes.h"

namespace weft::kernels {
namespace {

constexpr int64_t kByteBlock = 32, kByteStep = 64, kBytePlanes = 5;

// A workgroup has down x across invocations, and each keeps `rows_each` rows of one quad.
struct ByteTile {
  int64_t down, across, rows_each;
  TileCosts costs;
};

constexpr ByteTile kByteTiles[] = {
    {16, 8, 4, {20.0, 3.96e-06, 0, 1.18e-02}},
    {8, 16, 8, {20.0, 3.26e-06, 4.11e-04, 1.89e-02}},
};

// One block of a row, or of a column by the arguments of its hooks.
Cursor block_of(const Matrices& lines) {
  const Expr batch = Expr::variable("batch", lines.batch), line = Expr::variable("column", lines.rows);
  const Expr first = Expr::variable("block", lines.columns / kByteBlock) * kByteBlock;
  Cursor block{lines.node, {}};
  for (int64_t i = 0; i < kByteBlock; ++i) block.lanes.push_back(lines.index(batch, line, first + i));
  return block;
}

bool is_exact(const Job& job) { return job.group.anchor->dtype == DType::i32; }

Dim scratch_quads(const Matrices& lines) {
  return lines.batch * (lines.columns / kByteStep) * kBytePlanes * lines.rows;
}

bool has_suitable_operands(const Gemm& gemm) {
  const Job& job = gemm.job;
  const Cursor weights = block_of(gemm.right.transposed());
  if (is_exact(job))
    return are_offset_bytes(block_of(gemm.left), job.program) && are_offset_bytes(weights, job.program);
  const auto any_matrix = [](const Node& gather, Lanes lanes) {
    for (Index& index : lanes)
      index = {Expr::variable("matrix", gather.inputs[0]->shape[0]), index.end()[-2], index.back()};
    return lanes;
  };
  return find_nibbles(job, scaled_factor(weights, job.program, any_matrix)).has_value();
}

// Whether the multiplying kernel can bind the scratch space, in place of the operands that it holds.
bool has_bindings_for_bytes(const Gemm& gemm) {
  const Job& job = gemm.job;
  const Limits& limits = job.target().limits;
  const auto for_scratch = [&](const Matrices& lines) {
    return passes::segment_count(DType::u32, scratch_quads(lines) * 4, limits);
  };
  int64_t bindings = job.program.tensors[job.result].segments + for_scratch(gemm.left);
  if (is_exact(job)) bindings += for_scratch(gemm.right.transposed());
  passes::NodeSet seen;
  for (Nodes waiting = {job.group.root}; !waiting.empty();) {
    const Node* node = waiting.back();
    waiting.pop_back();
    for (const Node* input : std::span(node->inputs).subspan(node != job.group.anchor ? 0 : is_exact(job) ? 2 : 1)) {
      if (!seen.insert(input).second) continue;
      const bool is_bound = job.program.is_in_memory(input);
      if (!is_bound) waiting.push_back(input);
      if (is_bound) bindings += passes::segment_count(input->dtype, input->size(), limits);
    }
  }
  // One more may be for the result's extremes.
  return bindings < limits.max_storage_buffers;
}

Schedules bytes_candidates(const Job& job) {
  if (!is_plain_product(job.group) || job.group.anchor->op != Op::matmul || !job.device().multiplies_bytes ||
      !(is_exact(job) || allows_int8(*job.group.anchor)))
    return {};
  const Gemm gemm(job);
  const Dim& depth = gemm.left.columns;
  if (!depth.is_constant() || depth % kByteStep != 0 || !has_suitable_operands(gemm) || !has_bindings_for_bytes(gemm))
    return {};
  const GemmSize size(job);
  const DeviceModel& device = job.device();
  Schedules schedules;
  for (auto [down, across, rows_each, costs] : kByteTiles) {
    if (is_exact(job)) {
      // For the offsets, and for preparing the columns, which are gathered a byte at a time.
      constexpr int64_t kBytesMovedEach = 4;
      const int64_t moved = size.batch * size.columns * size.depth * kBytesMovedEach;
      costs.per_product *= 1.2;
      costs.fixed += device.dispatch_microseconds * static_cast<double>(1 + divide_up(moved, device.dispatch_bytes));
    }
    const Schedule tile{
        {{"TILE_ROWS", down * rows_each}, {"TILE_COLUMNS", across * 4}, {"ROWS_EACH", rows_each}, {"STEP", kByteStep}}};
    add_with_splits(schedules, tile, costs, size, device);
  }
  return schedules;
}

Partials emit_to_bytes(const Job& job, const Matrices& lines) {
  constexpr int64_t kLines = 16;
  const Dim steps = lines.columns / kByteStep, tiles = ceil_div(lines.rows, kLines);
  const Partials bytes(job, DType::u32, scratch_quads(lines));
  Shader shader(job, "to_bytes");
  shader.include("matmul_to_bytes");
  shader.define("LINES", kLines);
  shader.define("EXACT", is_exact(job) ? 1 : 0);
  shader.define_size("step_count", steps);
  shader.define_size("line_count", lines.rows);
  shader.define_size("line_tiles", tiles);
  define_load(shader, "load_line", lines, is_exact(job) ? kir::kI32 : kir::kF32);
  bytes.define_store(shader, "store_bytes");
  shader.note_origin(*job.group.anchor);
  shader.finish(kLines * kByteStep / 4, lines.batch * tiles * steps);
  return bytes;
}

// fn name(batch, column, block)
void define_weight_hook(Shader& shader, const Gemm& gemm, std::string name,
                        const std::function<Value(Body&, Formula&, const Nibbles&)>& result) {
  Body body(shader, std::move(name), {kir::named("batch"), kir::named("column"), kir::named("block")});
  Formula formula(body);
  const std::optional<Nibbles> nibbles =
      find_nibbles(gemm.job, scaled_factor(block_of(gemm.right.transposed()), gemm.job.program, formula));
  expect(nibbles.has_value(), "the weights to be those that the schedule was made for");
  body.finish(result(body, formula, *nibbles));
}

void define_nibbles(Shader& shader, const Gemm& gemm) {
  shader.include("bytes_of_nibbles");
  define_weight_hook(shader, gemm, "load_codes", [&](Body& body, Formula&, const Nibbles& nibbles) {
    return shader.access(nibbles.bytes, Access::read4, {body.index(nibbles.vector)});
  });
  define_weight_hook(shader, gemm, "load_scale_and_zero",
                     [](Body&, Formula& formula, const Nibbles& nibbles) { return scale_and_zero(formula, nibbles); });
}

void emit_bytes(const Job& job, const Schedule& tile) {
  const Gemm gemm(job);
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"];
  const int64_t down = rows / tile["ROWS_EACH"], across = columns / 4;
  Shader shader(job, tile);
  shader.include("matmul_bytes");
  shader.define("DOWN", down);
  shader.define("ACROSS", across);
  shader.define("A_LOADS", divide_up(kBytePlanes * rows, down * across));
  shader.define("LATER_QUADS", tile["ROWS_EACH"] - 1);
  emit_to_bytes(job, gemm.left).define_load(shader, "load_rows");
  if (is_exact(job)) {
    shader.include("bytes_of_integers");
    shader.module().aliases["Sum"] = gemm.sums;
    emit_to_bytes(job, gemm.right.transposed()).define_load(shader, "load_columns");
  } else {
    define_nibbles(shader, gemm);
  }
  finish_gemm(shader, {rows, columns, down * across, tile["SPLITS"], kByteStep, Operands::own});
}

}  // namespace

extern const Tier matmul_bytes_tier = {"matmul_bytes", bytes_candidates, emit_bytes};

}  // namespace weft::kernels
