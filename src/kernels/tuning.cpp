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
  return std::clamp(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(wanted, 1)))), least,
                    most);
}

struct Problem {
  int64_t batch, rows, columns, depth;

  int64_t workgroups(int64_t tile_rows, int64_t tile_columns) const {
    return batch * divide_up(rows, tile_rows) * divide_up(columns, tile_columns);
  }
  // Whether there are `least` such tiles, and they are mostly full.
  bool suits(int64_t tile_rows, int64_t tile_columns, int64_t least) const {
    const int64_t count = workgroups(tile_rows, tile_columns);
    return count >= least && batch * rows * columns * 10 >= count * tile_rows * tile_columns * 7;
  }
};

Tiling tiled(int64_t rows, int64_t columns, int64_t rows_each, int64_t quads_each) {
  const int64_t across = columns / 4 / quads_each;
  const int64_t threads = across * rows / rows_each;
  return {"matmul_tiled",
          rows,
          columns,
          static_cast<uint32_t>(threads),
          {{"ACROSS", across},
           {"DOWN", rows / rows_each},
           {"ROWS_EACH", rows_each},
           {"QUADS_EACH", quads_each},
           {"STEP_QUADS", 4},
           {"A_LOADS", rows * 4 / threads},
           {"B_LOADS", columns * 4 / threads}}};
}

Tiling sliced(int64_t across, int64_t rows_each, int64_t down, int64_t slices) {
  return {"matmul_sliced",
          down * rows_each,
          across * 4,
          static_cast<uint32_t>(across * down * slices),
          {{"ACROSS", across}, {"DOWN", down}, {"ROWS_EACH", rows_each}, {"SLICES", slices}, {"LANES", 4}}};
}

Tiling choose_sliced(const Problem& problem) {
  const int64_t across = power_of_two_within(divide_up(problem.columns, 4), 1, 8);
  int64_t rows_each = power_of_two_within(problem.rows, 1, 8);
  if (rows_each == 8 && problem.workgroups(8, across * 4) < 2 * kBusyWorkgroups) rows_each = 4;
  const int64_t teams = (rows_each == 8 ? 128 : 256) / across;
  int64_t slices = power_of_two_within(problem.depth / 16, 1, std::min<int64_t>(teams, 32));
  while (slices > 1 && problem.workgroups(teams / slices * 2 * rows_each, across * 4) >= 4 * kBusyWorkgroups)
    slices /= 2;
  return sliced(across, rows_each, power_of_two_within(divide_up(problem.rows, rows_each), 1, teams / slices), slices);
}

const SubgroupMatrix* half_matrix(const Target& target) {
  const auto found =
      std::find_if(target.subgroup_matrices.begin(), target.subgroup_matrices.end(), [](const SubgroupMatrix& m) {
        return m.component == DType::f16 && m.result == DType::f32 && m.m <= 16 && m.n <= 16 && m.k <= 16;
      });
  return found != target.subgroup_matrices.end() && target.shader_f16 ? &*found : nullptr;
}

struct MatrixShape {
  int64_t teams_down, teams_across, down, across, step_depth;
};

std::optional<Tiling> with_matrices(const MatrixShape& shape, const SubgroupMatrix& matrix, const Target& target) {
  const auto [teams_down, teams_across, down, across, step_depth] = shape;
  const int64_t threads = teams_down * teams_across * target.max_subgroup_size;
  const int64_t rows = teams_down * down * matrix.m;
  const int64_t columns = teams_across * across * matrix.n;
  const int64_t memory = (rows * (step_depth + 8) + step_depth * (columns + 8)) * 2 + rows / down * columns * 4;
  const bool shares_evenly =
      std::min({rows * step_depth, columns * step_depth, rows / down * columns}) >= 4 * threads &&
      4 * threads >= columns;
  if (memory > target.limits.max_workgroup_memory || threads > target.limits.max_invocations || !shares_evenly)
    return std::nullopt;
  return Tiling{"matmul_matrix",
                rows,
                columns,
                static_cast<uint32_t>(threads),
                {{"M", matrix.m},
                 {"N", matrix.n},
                 {"K", matrix.k},
                 {"TEAMS_DOWN", teams_down},
                 {"TEAMS_ACROSS", teams_across},
                 {"DOWN", down},
                 {"ACROSS", across},
                 {"THREADS", threads},
                 {"STEPS", step_depth / matrix.k},
                 {"A_LOADS", rows * step_depth / 4 / threads},
                 {"B_LOADS", columns * step_depth / 4 / threads}},
                true};
}

// Splits a long depth among more workgroups, for as long as the GPU has room for them.
Tiling with_parts(Tiling tiling, const Problem& problem, const Dim& depth, int64_t wanted_workgroups) {
  constexpr int64_t kLeastPartDepth = 512;
  const int64_t workgroups = problem.workgroups(tiling.rows, tiling.columns);
  for (int64_t parts = 2; depth.is_constant() && parts <= 16 && workgroups * parts <= wanted_workgroups; ++parts) {
    if (problem.depth % (parts * 32) == 0 && problem.depth / parts >= kLeastPartDepth) tiling.parts = parts;
  }
  return tiling;
}

std::optional<Tiling> choose_matrix(const Problem& problem, const Dim& depth, const Target& target) {
  const SubgroupMatrix* matrix = half_matrix(target);
  if (matrix == nullptr || problem.depth < 16) return std::nullopt;
  // The first that gives enough workgroups, if need be by splitting a depth of at least `least_split_depth`.
  struct Choice {
    MatrixShape shape;
    int64_t least_workgroups, least_split_depth;
  };
  constexpr Choice kChoices[] = {{{2, 4, 4, 2, 32}, 6 * kBusyWorkgroups, INT64_MAX},
                                 {{2, 2, 4, 2, 32}, 9 * kBusyWorkgroups / 4, 3072},
                                 {{2, 2, 2, 2, 32}, 2 * kBusyWorkgroups, INT64_MAX},
                                 {{2, 2, 2, 2, 32}, 8, 0},
                                 {{4, 1, 2, 2, 32}, 8, 0}};
  for (const auto& [shape, least_workgroups, least_split_depth] : kChoices) {
    std::optional<Tiling> tiling = with_matrices(shape, *matrix, target);
    if (!tiling) continue;
    if (problem.depth >= least_split_depth) tiling = with_parts(*tiling, problem, depth, 5 * kBusyWorkgroups);
    if (problem.suits(tiling->rows, tiling->columns, divide_up(least_workgroups, tiling->parts))) return tiling;
  }
  return std::nullopt;
}

std::optional<Tiling> choose_matrix_attention(const AttentionSize& size, const Target& target) {
  const SubgroupMatrix* matrix = half_matrix(target);
  if (matrix == nullptr || typical(size.queries) < matrix->m) return std::nullopt;
  const int64_t threads = 4 * int64_t{target.max_subgroup_size};
  const int64_t queries = 4 * int64_t{matrix->m};
  const int64_t key_width = round_up(size.key_size, matrix->k);
  const int64_t value_width = round_up(size.value_size, matrix->n);
  const int64_t memory = 32 * (key_width + value_width + 16) * 2 + queries * 40 * 6 + threads * 4 + 16;
  if (memory > target.limits.max_workgroup_memory || threads > target.limits.max_invocations || threads < queries ||
      threads > 8 * queries) {
    return std::nullopt;
  }
  return Tiling{"attention_matrix",
                queries,
                size.value_size,
                static_cast<uint32_t>(threads),
                {{"M", matrix->m},
                 {"N", matrix->n},
                 {"K", matrix->k},
                 {"THREADS", threads},
                 {"QUADS_EACH", 8 * queries / threads},
                 {"CHUNK_STEPS", 32 / matrix->k},
                 {"CHUNK_MATRICES", 32 / matrix->n},
                 {"KEY_MATRICES", key_width / matrix->k},
                 {"KEY_CHUNKS", divide_up(key_width, 32)},
                 {"KEY_LOADS", divide_up(8 * key_width, threads)},
                 {"VALUE_MATRICES", value_width / matrix->n},
                 {"VALUE_CHUNKS", divide_up(value_width, 32)},
                 {"VALUE_LOADS", divide_up(8 * value_width, threads)}},
                true};
}

}  // namespace

Tiling tile_matmul(const MatmulSize& size, bool is_half, const Target& target) {
  const Problem problem{typical(size.batch), typical(size.rows), typical(size.columns), typical(size.depth)};
  if (std::optional<Tiling> matrix = is_half ? choose_matrix(problem, size.depth, target) : std::nullopt)
    return *matrix;
  if (problem.suits(128, 128, 2 * kBusyWorkgroups)) return tiled(128, 128, 8, 2);
  if (problem.suits(64, 64, kBusyWorkgroups * 3 / 2)) return tiled(64, 64, 4, 1);
  if (problem.suits(64, 32, 3 * kBusyWorkgroups)) return tiled(64, 32, 4, 1);
  return choose_sliced(problem);
}

Tiling tile_attention(const AttentionSize& size, bool is_half, const Target& target) {
  if (std::optional<Tiling> matrix = is_half ? choose_matrix_attention(size, target) : std::nullopt) return *matrix;
  const int64_t value_steps = divide_up(size.value_size, 32);
  const int64_t heads = typical(size.batch);
  const int64_t rows = typical(size.queries);
  int64_t rows_each = 4;
  while (rows_each > 1 && (rows_each * value_steps > 16 || heads * (rows / (16 * rows_each)) < 2 * kBusyWorkgroups))
    rows_each /= 2;
  return {"attention",
          16 * rows_each,
          size.value_size,
          128,
          {{"ROWS_EACH", rows_each}, {"VALUE_STEPS", value_steps}, {"ACROSS", 8}, {"LANES", 4}, {"KEY_LOADS", 2}}};
}

RowTiling tile_rows(const Dim& rows, const Dim& quads, bool rows_are_adjacent) {
  constexpr int64_t kThreads = 128;
  const int64_t row_count = typical(rows);
  const int64_t length = typical(quads);
  // Many rows are parallel enough, and each invocation can take more of its row.
  const int64_t quads_each = row_count * length < kBusyWorkgroups * 1024 ? 1 : 4;
  const int64_t team = power_of_two_within(divide_up(length, quads_each), 1, rows_are_adjacent ? 16 : 2 * kThreads);
  const int64_t per_workgroup =
      power_of_two_within(row_count, 1, std::max<int64_t>((rows_are_adjacent ? 2 : 1) * kThreads / team, 1));
  return {static_cast<uint32_t>(team), static_cast<uint32_t>(per_workgroup),
          static_cast<uint32_t>(rows_are_adjacent ? per_workgroup : 1), quads.is_constant() && length <= 4 * team};
}

}  // namespace weft::kernels
