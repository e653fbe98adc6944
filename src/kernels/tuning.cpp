#include "kernels/tuning.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/math.h"
#include "ir/symbols.h"

namespace weft::kernels {
namespace {

using namespace ir;

// How many workgroups keep a large GPU busy. Smaller GPUs lose little by the smaller tiles that this asks for.
constexpr int64_t kBusyWorkgroups = 128;

void collect_symbols(const Expr& size, std::map<uint32_t, Expr>& symbols) {
  for (const Term& term : size.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->kind == Atom::Kind::symbol) symbols.emplace(factor->symbol, Expr(factor));
      collect_symbols(factor->dividend, symbols);
    }
  }
}

// A size to tune for. It guards the symbols behind the size, not the size, to one of three classes: so all the
// layers of a model change class together, and a model has few variants.
int64_t typical(const Dim& size) {
  std::map<uint32_t, Expr> symbols;
  collect_symbols(size, symbols);
  Dim scale = 1;
  for (const auto& [position, symbol] : symbols) scale = scale * symbol;
  if (!is_at_most(scale, 64)) is_at_most(scale, 1024);
  return size.hint();
}

int64_t power_of_two_within(int64_t wanted, int64_t least, int64_t most) {
  return std::clamp(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(wanted, 1)))), least, most);
}

struct Problem {
  int64_t batch, rows, columns, depth;

  int64_t workgroups(int64_t tile_rows, int64_t tile_columns) const { return batch * divide_up(rows, tile_rows) * divide_up(columns, tile_columns); }
  // Whether there are `least` such tiles, and they are mostly full.
  bool suits(int64_t tile_rows, int64_t tile_columns, int64_t least) const {
    const int64_t count = workgroups(tile_rows, tile_columns);
    return count >= least && batch * rows * columns * 10 >= count * tile_rows * tile_columns * 7;
  }
};

MatmulTiling tiled(int64_t rows, int64_t columns, int64_t rows_each, int64_t quads_each) {
  const int64_t across = columns / 4 / quads_each;
  const int64_t threads = across * rows / rows_each;
  return {"matmul_tiled", rows, columns, static_cast<uint32_t>(threads),
          {{"ACROSS", across}, {"DOWN", rows / rows_each}, {"ROWS_EACH", rows_each}, {"QUADS_EACH", quads_each}, {"STEP_QUADS", 4},
           {"A_LOADS", rows * 4 / threads}, {"B_LOADS", columns * 4 / threads}, {"LANES", 4}}};
}

MatmulTiling sliced(int64_t across, int64_t rows_each, int64_t down, int64_t slices) {
  return {"matmul_sliced", down * rows_each, across * 4, static_cast<uint32_t>(across * down * slices),
          {{"ACROSS", across}, {"DOWN", down}, {"ROWS_EACH", rows_each}, {"SLICES", slices}, {"LANES", 4}}};
}

MatmulTiling choose_sliced(const Problem& problem) {
  const int64_t across = power_of_two_within(divide_up(problem.columns, 4), 1, 8);
  int64_t rows_each = power_of_two_within(problem.rows, 1, 8);
  if (rows_each == 8 && problem.workgroups(8, across * 4) < 2 * kBusyWorkgroups) rows_each = 4;
  const int64_t teams = (rows_each == 8 ? 128 : 256) / across;
  int64_t slices = power_of_two_within(problem.depth / 16, 1, std::min<int64_t>(teams, 32));
  while (slices > 1 && problem.workgroups(teams / slices * 2 * rows_each, across * 4) >= 4 * kBusyWorkgroups) slices /= 2;
  return sliced(across, rows_each, power_of_two_within(divide_up(problem.rows, rows_each), 1, teams / slices), slices);
}

std::optional<MatmulTiling> choose_matrix(const Problem& problem, const Target& target) {
  const auto found = std::find_if(target.subgroup_matrices.begin(), target.subgroup_matrices.end(), [](const SubgroupMatrix& m) {
    return m.component == DType::f16 && m.result == DType::f32 && m.m <= 16 && m.n <= 16 && m.k <= 16;
  });
  const int64_t threads = 4 * int64_t{target.max_subgroup_size};
  if (found == target.subgroup_matrices.end() || !target.shader_f16 || threads > target.limits.max_invocations || problem.depth < 16) return std::nullopt;
  for (const auto& [down, across] : {std::pair<int64_t, int64_t>{4, 4}, {4, 2}, {2, 2}}) {
    const int64_t rows = 2 * down * found->m;
    const int64_t columns = 2 * across * found->n;
    const int64_t memory = (rows * 40 + 32 * (columns + 8)) * 2 + 4 * found->m * found->n * across * 4;
    if (memory > target.limits.max_workgroup_memory || rows * 8 < threads || !problem.suits(rows, columns, down == 2 ? 16 : kBusyWorkgroups)) continue;
    return MatmulTiling{"matmul_matrix", rows, columns, static_cast<uint32_t>(threads),
                        {{"M", found->m}, {"N", found->n}, {"K", found->k}, {"DOWN", down}, {"ACROSS", across}, {"THREADS", threads},
                         {"STEPS", 32 / found->k}, {"A_LOADS", rows * 8 / threads}, {"B_LOADS", columns * 8 / threads}},
                        true};
  }
  return std::nullopt;
}

}  // namespace

MatmulTiling tile_matmul(const MatmulSize& size, bool is_half, const Target& target) {
  const Problem problem{typical(size.batch), typical(size.rows), typical(size.columns), typical(size.depth)};
  if (std::optional<MatmulTiling> matrix = is_half ? choose_matrix(problem, target) : std::nullopt) return *matrix;
  if (problem.suits(128, 128, 2 * kBusyWorkgroups)) return tiled(128, 128, 8, 2);
  if (problem.suits(64, 64, kBusyWorkgroups * 3 / 2)) return tiled(64, 64, 4, 1);
  return choose_sliced(problem);
}

AttentionTiling tile_attention(const Dim& batch, const Dim& queries, int64_t value_size) {
  const int64_t value_steps = divide_up(value_size, 32);
  const int64_t heads = typical(batch);
  const int64_t rows = typical(queries);
  int64_t rows_each = 4;
  while (rows_each > 1 && (rows_each * value_steps > 16 || heads * (rows / (16 * rows_each)) < 2 * kBusyWorkgroups)) rows_each /= 2;
  return {16 * rows_each, 128, {{"ROWS_EACH", rows_each}, {"VALUE_STEPS", value_steps}, {"ACROSS", 8}, {"LANES", 4}, {"KEY_LOADS", 2}}};
}

RowTiling tile_rows(const Dim& rows, const Dim& quads, bool rows_are_adjacent) {
  constexpr int64_t kThreads = 128;
  const int64_t row_count = typical(rows);
  const int64_t length = typical(quads);
  // Many rows are parallel enough, and each invocation can take more of its row.
  const int64_t quads_each = row_count * length < kBusyWorkgroups * 1024 ? 1 : 4;
  const int64_t team = power_of_two_within(divide_up(length, quads_each), 1, rows_are_adjacent ? 16 : 2 * kThreads);
  const int64_t per_workgroup = power_of_two_within(row_count, 1, std::max<int64_t>((rows_are_adjacent ? 2 : 1) * kThreads / team, 1));
  return {static_cast<uint32_t>(team), static_cast<uint32_t>(per_workgroup), static_cast<uint32_t>(rows_are_adjacent ? per_workgroup : 1),
          quads.is_constant() && length <= 4 * team};
}

}  // namespace weft::kernels
