// Packed dot products, for 4-bit weights whose model allows int8 activations. One kernel quantises the rows into
// scratch space, as five planes of quads for each step (see matmul_to_bytes.wgsl), and a second multiplies.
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

// One block of a column of the right operand, by the arguments of its hooks.
Cursor weight_block(const Gemm& gemm) {
  const Matrices& right = gemm.right;
  const Expr batch = Expr::variable("batch", right.batch), column = Expr::variable("column", right.columns);
  const Expr first = Expr::variable("block", right.rows / kByteBlock) * kByteBlock;
  Cursor block{right.node, {}};
  for (int64_t i = 0; i < kByteBlock; ++i) block.lanes.push_back(right.index(batch, first + i, column));
  return block;
}

// Whether the multiplying kernel can bind the scratch space, in place of the left operand.
bool has_bindings_for_bytes(const Job& job) {
  const Program& program = job.program;
  const Limits& limits = job.target().limits;
  const Dim words = job.group.anchor->inputs[0]->size() / kByteStep * kBytePlanes * 4;
  int64_t bindings = program.tensors[job.result].segments + passes::segment_count(DType::u32, words, limits);
  passes::NodeSet seen = {job.group.root};
  for (Nodes waiting = {job.group.root}; !waiting.empty();) {
    const Node* node = waiting.back();
    waiting.pop_back();
    for (const Node* input : std::span(node->inputs).subspan(node == job.group.anchor ? 1 : 0)) {
      if (!seen.insert(input).second) continue;
      if (!program.is_in_memory(input))
        waiting.push_back(input);
      else
        bindings += passes::segment_count(input->dtype, input->size(), limits);
    }
  }
  return bindings <= limits.max_storage_buffers;
}

Schedules bytes_candidates(const Job& job) {
  if (!is_plain_product(job.group) || !allows_int8(*job.group.anchor) || !job.device().multiplies_bytes) return {};
  const Gemm gemm(job);
  if (!gemm.left.columns.is_constant() || gemm.left.columns % kByteStep != 0) return {};
  const auto any_matrix = [](const Node& gather, Lanes lanes) {
    for (Index& index : lanes)
      index = {Expr::variable("matrix", gather.inputs[0]->shape[0]), index.end()[-2], index.back()};
    return lanes;
  };
  if (!find_nibbles(job, scaled_factor(weight_block(gemm), job.program, any_matrix)) || !has_bindings_for_bytes(job))
    return {};
  const GemmSize size(job);
  Schedules schedules;
  for (const auto& [down, across, rows_each, costs] : kByteTiles) {
    const Schedule tile{
        {{"TILE_ROWS", down * rows_each}, {"TILE_COLUMNS", across * 4}, {"ROWS_EACH", rows_each}, {"STEP", kByteStep}}};
    add_with_splits(schedules, tile, costs, size, job.device());
  }
  return schedules;
}

Partials emit_quantization(const Gemm& gemm) {
  constexpr int64_t kRows = 16;
  const Matrices& left = gemm.left;
  const Dim steps = left.columns / kByteStep, row_tiles = ceil_div(left.rows, kRows);
  const Partials bytes(gemm.job, DType::u32, left.batch * steps * kBytePlanes * left.rows);
  Shader shader(gemm.job, "to_bytes");
  shader.include("matmul_to_bytes");
  shader.define("ROWS", kRows);
  shader.define_size("step_count", steps);
  shader.define_size("row_count", left.rows);
  shader.define_size("row_tiles", row_tiles);
  define_load(shader, "load_a", left);
  bytes.define_store(shader, "store_bytes");
  shader.note_origin(*gemm.result.node);
  shader.finish(kRows * kByteStep / 4, left.batch * row_tiles * steps);
  return bytes;
}

// fn name(batch, column, block)
void define_weight_hook(Shader& shader, const Gemm& gemm, std::string name,
                        const std::function<Value(Body&, Formula&, const Nibbles&)>& result) {
  Body body(shader, std::move(name), {kir::named("batch"), kir::named("column"), kir::named("block")});
  Formula formula(body);
  const auto gathered = [&](const Node& gather, const Lanes& lanes) { return formula.gathered_lanes(gather, lanes); };
  const std::optional<Nibbles> nibbles =
      find_nibbles(gemm.job, scaled_factor(weight_block(gemm), gemm.job.program, gathered));
  expect(nibbles.has_value(), "the weights to be those that the schedule was made for");
  body.finish(result(body, formula, *nibbles));
}

void emit_bytes(const Job& job, const Schedule& tile) {
  const Gemm gemm(job);
  const Partials bytes = emit_quantization(gemm);
  const int64_t rows = tile["TILE_ROWS"], columns = tile["TILE_COLUMNS"];
  const int64_t down = rows / tile["ROWS_EACH"], across = columns / 4;
  Shader shader(job, tile);
  shader.include("matmul_bytes");
  shader.define("DOWN", down);
  shader.define("ACROSS", across);
  shader.define("A_LOADS", divide_up(kBytePlanes * rows, down * across));
  shader.define("LATER_QUADS", tile["ROWS_EACH"] - 1);
  bytes.define_load(shader, "load_bytes");
  define_weight_hook(shader, gemm, "load_codes", [&](Body& body, Formula&, const Nibbles& nibbles) {
    return shader.access(nibbles.bytes, Access::read4, {body.index(nibbles.vector)});
  });
  define_weight_hook(shader, gemm, "load_scale_and_zero", [](Body&, Formula& formula, const Nibbles& nibbles) {
    const auto value_of = [&](const Cursor& at) { return formula.values(at.node, {at.lanes[0]})[0]; };
    return kir::vector_of({value_of(nibbles.scale), value_of(nibbles.zero)});
  });
  finish_gemm(shader, {rows, columns, down * across, tile["SPLITS"], kByteStep, Operands::own});
}

}  // namespace

extern const Tier matmul_bytes_tier = {"matmul_bytes", bytes_candidates, emit_bytes};

}  // namespace weft::kernels
