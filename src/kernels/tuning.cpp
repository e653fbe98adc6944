#include "kernels/tuning.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/math.h"
#include "ir/symbols.h"
#include "kernels/tile_table.h"

namespace weft::kernels {
namespace {

using namespace ir;

// How many workgroups keep a large GPU busy. Smaller GPUs lose little by the smaller tiles that this asks for.
constexpr int64_t kBusyWorkgroups = 128;

const TileTable& table_of(const Target& target) {
  static const TileTable default_class = read_tile_table({}, {});
  return target.tile_table ? *target.tile_table : default_class;
}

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

  // See tile_table.inc.
  double microseconds(const Tile& costs, int64_t tile_rows, int64_t tile_columns, int64_t units) const {
    const auto results =
        static_cast<double>(divide_up(workgroups(tile_rows, tile_columns), units) * tile_rows * tile_columns);
    const auto steps = static_cast<double>(round_up(depth, costs.step));
    return costs.fixed + std::hypot(results * (costs.per_product * steps + costs.per_result), costs.per_depth * steps);
  }
};

// Keeps the quickest of the tilings that it is shown.
class Choice {
 public:
  void consider(const Tiling& tiling, double microseconds) {
    if (best_ && microseconds >= least_) return;
    best_ = tiling;
    least_ = microseconds;
  }
  const std::optional<Tiling>& best() const { return best_; }

 private:
  std::optional<Tiling> best_;
  double least_ = 0;
};

bool fits(int64_t threads, int64_t memory, const Target& target) {
  return threads <= target.limits.max_invocations && memory <= target.limits.max_workgroup_memory;
}

// What matmul_fetch.wgsl needs. The invocations must share each operand's tile evenly.
std::optional<Tiling> fetching(Tiling tiling, int64_t run, int64_t step) {
  if (std::min(tiling.rows, tiling.columns) * step < run * tiling.threads || step < run) return std::nullopt;
  tiling.helpers.push_back("matmul_fetch");
  tiling.step = step;
  tiling.constants.insert(tiling.constants.end(), {{"THREADS", tiling.threads},
                                                   {"TILE_ROWS", tiling.rows},
                                                   {"TILE_COLUMNS", tiling.columns},
                                                   {"RUN", run},
                                                   {"STEP", step}});
  return tiling;
}

std::optional<Tiling> tiled(const Tile& tile, const Target& target) {
  const int64_t down = tile.rows / tile.rows_each, across = tile.columns / tile.columns_each;
  if (!fits(down * across, (tile.rows + tile.columns) * tile.step * 4, target)) return std::nullopt;
  return fetching({.kernel = "matmul_tiled",
                   .rows = tile.rows,
                   .columns = tile.columns,
                   .threads = static_cast<uint32_t>(down * across),
                   .constants = {{"ACROSS", across},
                                 {"DOWN", down},
                                 {"ROWS_EACH", tile.rows_each},
                                 {"QUADS_EACH", tile.columns_each / 4},
                                 {"LATER_QUADS", (tile.rows_each - 1) * tile.columns_each / 4},
                                 {"LAYERS", tile.unrolled / 4}},
                   .helpers = {"matmul_blocks"}},
                  4, tile.step);
}

Tiling sliced(int64_t across, int64_t rows_each, int64_t down, int64_t slices, int64_t layers) {
  return {"matmul_sliced",
          down * rows_each,
          across * 4,
          static_cast<uint32_t>(across * down * slices),
          {{"ACROSS", across},
           {"DOWN", down},
           {"ROWS_EACH", rows_each},
           {"SLICES", slices},
           {"LAYERS", layers},
           {"LATER_TURNS", slices / layers - 1},
           {"LANES", 4}},
          {"matmul_blocks"}};
}

Tiling choose_sliced(const Problem& problem, const Target& target) {
  const int64_t across = power_of_two_within(divide_up(problem.columns, 4), 1, 8);
  // Such a depth is loaded lane by lane, each behind a branch if it is padded. Many rows of those are slow to
  // compile.
  int64_t rows_each = power_of_two_within(problem.rows, 1, problem.depth % 4 == 0 ? 8 : 2);
  if (rows_each == 8 && problem.workgroups(8, across * 4) < 2 * kBusyWorkgroups) rows_each = 4;
  const int64_t teams = (rows_each == 8 ? 128 : 256) / across;
  int64_t slices = power_of_two_within(problem.depth / 16, 1, std::min<int64_t>(teams, 32));
  while (slices > 1 && problem.workgroups(teams / slices * 2 * rows_each, across * 4) >= 4 * kBusyWorkgroups)
    slices /= 2;
  const int64_t down = power_of_two_within(divide_up(problem.rows, rows_each), 1, teams / slices);
  if (!target.zeroes_serially) return sliced(across, rows_each, down, slices, slices);
  // Zeroing a quad for every sum would take longer than the products. A turn costs only a barrier.
  constexpr int64_t kMostTurns = 8, kMostQuads = 256;
  const int64_t layers = divide_up(slices, kMostTurns);
  return sliced(across, rows_each, std::min(down, kMostQuads / (layers * rows_each * across)), slices, layers);
}

const SubgroupMatrix* half_matrix(const Target& target) {
  constexpr auto is_usable = [](uint32_t side) { return side == 8 || side == 16; };
  const auto found =
      std::find_if(target.subgroup_matrices.begin(), target.subgroup_matrices.end(), [&](const SubgroupMatrix& m) {
        return m.component == DType::f16 && m.result == DType::f32 && is_usable(m.m) && is_usable(m.n) &&
               is_usable(m.k);
      });
  return found != target.subgroup_matrices.end() && target.shader_f16 ? &*found : nullptr;
}

std::optional<Tiling> with_matrices(const Tile& tile, const SubgroupMatrix& matrix, const Target& target) {
  const int64_t teams_down = tile.rows / tile.rows_each, teams_across = tile.columns / tile.columns_each;
  const int64_t threads = teams_down * teams_across * target.max_subgroup_size;
  const int64_t rows = tile.rows * matrix.m / 16, columns = tile.columns * matrix.n / 16;
  const int64_t operands = (rows * (tile.step + 8) + columns * tile.step + 8 * std::max(columns, tile.step)) * 2;
  const int64_t results = teams_down * matrix.m * (columns + 8) * 4;
  if (!fits(threads, std::max(operands, results), target) || 4 * threads < columns) return std::nullopt;
  return fetching({.kernel = "matmul_matrix",
                   .rows = rows,
                   .columns = columns,
                   .threads = static_cast<uint32_t>(threads),
                   .constants = {{"M", matrix.m},
                                 {"N", matrix.n},
                                 {"K", matrix.k},
                                 {"TEAMS_DOWN", teams_down},
                                 {"TEAMS_ACROSS", teams_across},
                                 {"DOWN", tile.rows_each / 16},
                                 {"ACROSS", tile.columns_each / 16},
                                 {"LAYERS", tile.unrolled / 16}},
                   .uses_subgroup_matrices = true},
                  8, tile.step);
}

// A long depth can be split among more workgroups, for the price of a kernel that adds up their results.
void consider_parts(Choice& choice, Tiling tiling, const Tile& costs, const Problem& whole, bool may_split,
                    int64_t units) {
  constexpr int64_t kLeastPartDepth = 256;
  constexpr double kDispatchMicroseconds = 5, kPartialsPerUnitAndMicrosecond = 2000;
  choice.consider(tiling, whole.microseconds(costs, tiling.rows, tiling.columns, units));
  for (int64_t parts = 2; may_split && parts <= 16 && whole.depth / parts >= kLeastPartDepth; ++parts) {
    if (whole.depth % (parts * tiling.step) != 0) continue;
    const Problem split{whole.batch * parts, whole.rows, whole.columns, whole.depth / parts};
    const int64_t partials = divide_up(split.batch * split.rows * split.columns, units);
    tiling.parts = parts;
    choice.consider(tiling, split.microseconds(costs, tiling.rows, tiling.columns, units) + kDispatchMicroseconds +
                                static_cast<double>(partials) / kPartialsPerUnitAndMicrosecond);
  }
}

std::optional<Tiling> attention_with_matrices(const Tile& tile, const AttentionSize& size, const SubgroupMatrix& matrix,
                                              const Target& target) {
  const int64_t threads = tile.rows / 16 * target.max_subgroup_size, queries = tile.rows / 16 * matrix.m;
  const int64_t keys = tile.step;
  const int64_t parts = divide_up(size.value_size, tile.columns * 5 / 4);
  const int64_t key_width = round_up(size.key_size, matrix.k);
  const int64_t value_width = round_up(divide_up(size.value_size, parts), matrix.n);
  const int64_t memory = keys * (key_width + value_width + 16) * 2 + queries * (keys * 6 + 32) + threads * 4 + 32;
  if (!fits(threads, memory, target) || threads < queries || keys * queries < 8 * threads) return std::nullopt;
  return Tiling{.kernel = "attention_matrix",
                .rows = queries,
                .columns = value_width,
                .threads = static_cast<uint32_t>(threads),
                .constants = {{"M", matrix.m},
                              {"N", matrix.n},
                              {"K", matrix.k},
                              {"THREADS", threads},
                              {"TILE_QUERIES", queries},
                              {"TILE_KEYS", keys},
                              {"PARTS", parts},
                              {"QUADS_EACH", keys * queries / threads / 4},
                              {"OCTETS_EACH", keys * queries / threads / 8},
                              {"CHUNK_MATRICES", keys / matrix.n},
                              {"KEYS_AT_ONCE", tile.unrolled},
                              {"COLUMNS_AT_ONCE", tile.unrolled / matrix.n},
                              {"LAYERS_AT_ONCE", tile.unrolled / matrix.k},
                              {"KEY_OCTETS", divide_up(size.key_size, 8)},
                              {"KEY_MATRICES", key_width / matrix.k},
                              {"KEY_LOADS", divide_up(keys * key_width / 8, threads)},
                              {"VALUE_OCTETS", divide_up(size.value_size, 8)},
                              {"VALUE_MATRICES", value_width / matrix.n},
                              {"VALUE_CHUNKS", divide_up(value_width, keys)},
                              {"VALUE_LOADS", divide_up(keys * value_width / 8, threads)}},
                .helpers = {"attention_keys"},
                .uses_subgroup_matrices = true,
                .parts = parts};
}

std::optional<Tiling> choose_matrix_attention(const AttentionSize& size, const Target& target) {
  const SubgroupMatrix* matrix = half_matrix(target);
  if (matrix == nullptr || typical(size.queries) < matrix->m) return std::nullopt;
  const TileTable& table = table_of(target);
  Choice choice;
  for (const Tile& tile : table.tiles) {
    if (tile.kernel != "attention_matrix") continue;
    const std::optional<Tiling> tiling = attention_with_matrices(tile, size, *matrix, target);
    if (!tiling) continue;
    // As one column, whose depth is all the products of a query.
    const int64_t products = round_up(size.keys.hint(), tile.step) * (size.key_size + tiling->columns);
    const Problem problem{typical(size.batch) * tiling->parts, typical(size.queries), 1, products};
    choice.consider(*tiling, problem.microseconds(tile, tiling->rows, 1, table.units));
  }
  return choice.best();
}

}  // namespace

Tiling tile_matmul(const MatmulSize& size, bool is_half, const Target& target) {
  const Problem problem{typical(size.batch), typical(size.rows), typical(size.columns), typical(size.depth)};
  const TileTable& table = table_of(target);
  const SubgroupMatrix* matrix = is_half && problem.depth >= 16 ? half_matrix(target) : nullptr;
  Choice choice;
  for (const Tile& tile : table.tiles) {
    std::optional<Tiling> tiling;
    if (tile.kernel == "matmul_tiled") tiling = tiled(tile, target);
    if (tile.kernel == "matmul_matrix" && matrix != nullptr) tiling = with_matrices(tile, *matrix, target);
    if (tiling) consider_parts(choice, *tiling, tile, problem, size.depth.is_constant(), table.units);
    if (tile.kernel != "matmul_sliced") continue;
    // A narrow result has a narrow tile, which has less to spread the loads of its rows over.
    const Tiling sliced = choose_sliced(problem, target);
    choice.consider(sliced,
                    problem.microseconds(tile, tile.rows, std::min(tile.columns, 2 * sliced.columns), table.units));
  }
  return choice.best().value_or(choose_sliced(problem, target));
}

Tiling tile_staged_matmul(const Dim& rows, const Dim& columns) {
  constexpr int64_t kThreads = 256;
  const int64_t tile_rows = rows == 1 ? 1 : 4;
  // Wider tiles load the rows fewer times, and narrower ones make more workgroups.
  const int64_t across = columns.hint() >= 1024 ? 16 : 8;
  return {"matmul_staged",
          tile_rows,
          across * 4,
          kThreads,
          {{"ROWS", tile_rows}, {"ACROSS", across}, {"SLICES", kThreads / across}, {"LANES", 4}}};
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
          {{"ROWS_EACH", rows_each}, {"VALUE_STEPS", value_steps}, {"ACROSS", 8}, {"LANES", 4}, {"KEY_LOADS", 2}},
          {"attention_keys"}};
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
