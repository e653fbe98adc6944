// Matmul of a few rows with a right operand that is stored column by column, as 4-bit weights are. A TEAM of
// invocations shares each quad of the result. Each takes whole runs of the depth, so that one load brings a block of
// weights. If the left operand is a norm, every workgroup first computes the row's statistics for itself. Other
// products of that norm may follow in the same dispatch.
#include <utility>

#include "ir/scalar_functions.h"
#include "kernels/emit/team.h"
#include "kernels/matmul/gemm.h"
#include "kernels/matmul/packed_codes.h"
#include "passes/fuse/merge_groups.h"
#include "passes/trace.h"

namespace weft::kernels {
namespace {

using passes::kDotRun;

constexpr int64_t kQuadsInRun = kDotRun / 4;
// The elements of the left row that an invocation takes at a time, while the whole workgroup shares that row.
constexpr int64_t kStep = 8;

bool suits_dots(const Job& job) {
  const Group& group = job.group;
  if (group.kind != Group::Kind::product || group.anchor->op != Op::matmul) return false;
  if (!is_plain_product(group)) return group.second_anchor != nullptr || !group.prologue.reductions.empty();
  const Gemm gemm(job);
  // Only packed weights gain enough to be worth a guard.
  return (gemm.result.rows.is_constant() || passes::packed_columns(*gemm.right.node) != nullptr) &&
         gemm.is_by_column() && passes::has_few_rows(*group.anchor, gemm.result.rows);
}

// Small products are bound by latency, so every run gets an invocation. Large ones save on the team's final sum.
Schedules dots_candidates(const Job& job) {
  if (!suits_dots(job)) return {};
  constexpr int64_t kMostThreads = 256;
  const int64_t runs = depth_of(*job.group.anchor).constant() / kDotRun,
                quads = divide_up(job.group.anchor->dim(-1).hint(), 4);
  const int64_t work = runs * quads * (job.group.second_anchor != nullptr ? 2 : 1);
  const int64_t runs_each =
      std::max(std::clamp<int64_t>(work / job.device().busy_threads(), 1, 4), divide_up(runs, kMostThreads));
  const int64_t team = divide_up(runs, runs_each);
  const int64_t least_teams = std::min(divide_up(int64_t{64}, team), quads),
                most_teams = std::max(kMostThreads / team, least_teams);
  return {{{{"TEAM", team}, {"TEAMS", std::clamp(quads / job.device().busy_workgroups(2), least_teams, most_teams)}}}};
}

class DotsKernel {
 public:
  DotsKernel(const Job& job, const Schedule& schedule) : job_(job), team_(schedule["TEAM"]), teams_(schedule["TEAMS"]) {
    // The small ones come first, so that the GPU does not wait for them at the end.
    for (const Group& part : job.group.parts) parts_.push_back(&part);
    parts_.push_back(&job.group);
  }

  void emit() {
    Dim tiles = 0, flops = 0;
    for (const Group* part : parts_) {
      tiles = tiles + tiles_of(*part);
      flops = flops + part->anchor->size() * left_->dim(-1) * 2 * std::ssize(products_of(*part));
    }
    const Shape grid = {gemm_.result.batch, tiles, gemm_.result.rows};
    const Index place = unflatten(Expr::variable("group", product(grid)), grid);
    row_ = unflatten(place[0] * grid[2] + place[2], std::span(left_->shape).first(left_->rank() - 1));

    for (const Node* reduction : job_.group.prologue.reductions) reduce_row(*reduction);
    if (shares_row()) share_row();
    for (Dim first = 0; const Group* part : parts_) {
      // Before the part's first tile, the difference wraps.
      const Value tile = body_.index(place[1] - first);
      body_.when(parts_.size() == 1 ? kir::boolean(true) : tile < body_.index(tiles_of(*part)),
                 [&] { compute_tile(*part, tile); });
      first = first + tiles_of(*part);
    }
    body_.finish();
    shader_.finish(threads(), product(grid), flops);
  }

 private:
  // How a quad of the result is shared: by so many invocations, which take so much of the depth at a time.
  struct Share {
    int64_t team, run;
  };

  int64_t threads() const { return team_ * teams_; }
  // A router's weights may lie by row. Those are slow to load, so they are spread over as many workgroups as can be.
  Share share_of(const Group& part) const {
    const bool is_narrow = job_.group.prologue.operand != nullptr && !passes::packed_columns(*part.anchor->inputs[1]);
    return is_narrow ? Share{threads(), 4} : Share{team_, kDotRun};
  }
  Dim tiles_of(const Group& part) const {
    return ceil_div(ceil_div(part.anchor->dim(-1), 4), threads() / share_of(part).team);
  }
  static Nodes products_of(const Group& part) {
    return part.second_anchor != nullptr ? Nodes{part.anchor, part.second_anchor} : Nodes{part.anchor};
  }

  void compute_tile(const Group& part, const Value& tile) {
    const Nodes products = products_of(part);
    const Dim quads = ceil_div(part.anchor->dim(-1), 4);
    const Share share = share_of(part);
    const int64_t team = share.team;
    const Value member = body_.let(kThread % team), quad = body_.let(tile * (threads() / team) + kThread / team);
    // Teams past the last quad repeat it, since all must reach the barriers.
    const kir::Quad columns = body_.quad(body_.clamped(quad, quads), part.anchor->dim(-1));
    const Values sums = multiply(products, columns.positions, body_.variable(member, team), share);
    Team{member, team, threads(), "sums"}.reduce(body_, sums, std::plus(), Team::Receiver::first_member);

    body_.when(equal(member, 0) & (quad < body_.index(quads)), [&] {
      Lanes lanes(4, row_);
      for (size_t lane = 0; lane < 4; ++lane) lanes[lane].push_back(columns.positions[lane]);
      for (size_t i = 0; i < products.size(); ++i) provide_sums(formula_, body_, products[i], sums[i]);
      formula_.store_root(part, lanes, columns.in_range);
    });
  }

  // Runs lie far apart, so a row that is wide in memory is slow to load from there. The stride avoids bank conflicts.
  int64_t row_stride() const { return runs_ | 1; }
  Value shared_quad(const Expr& quad) {
    return shared_row_[body_.index(quad % kQuadsInRun * row_stride() + quad / kQuadsInRun)];
  }
  bool shares_row() const {
    const Group::Prologue& prologue = job_.group.prologue;
    const bool has_pair = std::ranges::any_of(parts_, &Group::second_anchor);
    const int64_t for_sums = threads() * ((has_pair ? 32 : 16) + 4 * std::ssize(prologue.reductions));
    return (prologue.operand != nullptr || (left_->dtype == DType::f32 && teams_ > 1)) &&
           job_.fits(threads(), row_stride() * kQuadsInRun * 16 + for_sums + 64);
  }

  int64_t steps() const { return runs_ * kDotRun / kStep; }
  bool unrolls_steps() const { return steps() <= 4 * threads(); }
  Expr thread() const { return Expr::variable("thread", threads()); }

  Values as_sums(Values values) const {
    for (Value& value : values) value = convert(value, gemm_.sums);
    return values;
  }

  void reduce_row(const Node& node) {
    const auto is_norm = [&](const Node* x) { return x == job_.group.prologue.operand; };
    Index row = passes::trace(left_, along_row(row_, 0, 1)[0], is_norm).index;
    row.pop_back();
    const auto add = [&](const Value& a, const Value& b) { return combine(node.reduction(), node.dtype, a, b); };
    const Value total = formula_.partial_total(node, row, thread(), threads(), kStep, unrolls_steps());
    Team{kThread, threads(), threads()}.reduce(body_, {total}, add, Team::Receiver::all);
    formula_.provide(&node, {total});
  }

  void share_row() {
    shared_row_ = shader_.workgroup_array("shared_row", gemm_.sums.vector(4), row_stride() * kQuadsInRun);
    for_each_item(body_, thread(), threads(), steps(), unrolls_steps(), [&](const Expr& step, const Value& is_mine) {
      const Values values = as_sums(formula_.values(left_, along_row(row_, step * kStep, kStep)));
      for (int64_t i = 0; i < kStep / 4; ++i) {
        const Value place = shared_quad(step * (kStep / 4) + i);
        body_.when(is_mine,
                   [&] { body_.assign(place, kir::vector_of({values.begin() + i * 4, values.begin() + i * 4 + 4})); });
      }
    });
    body_.barrier();
  }

  Values left_run(const Expr& first, int64_t length) {
    if (!shared_row_) return as_sums(formula_.values(left_, along_row(row_, first, length)));
    Values values;
    for (int64_t i = 0; i < length / 4; ++i)
      std::ranges::move(body_.let(shared_quad(first / 4 + i)).lanes(), std::back_inserter(values));
    return values;
  }

  ScaledFactor right_run(const Node* product, const Expr& first, int64_t length, const Expr& column) {
    Lanes lanes = along_row(row_, first, length);
    for (Index& index : lanes) index.end()[-2] = std::exchange(index.back(), column);
    return scaled_factor({product->inputs[1], std::move(lanes)}, job_.program, formula_);
  }

  // A variable for each product, with this invocation's part of its four sums.
  Values multiply(const Nodes& products, const std::vector<Expr>& columns, const Expr& member, Share share) {
    Values sums;
    while (sums.size() < products.size()) sums.push_back(body_.var(construct(gemm_.sums.vector(4))));
    const int64_t runs = runs_ * kDotRun / share.run;
    const bool is_unrolled = runs % share.team == 0 && runs_ <= share.team;
    for_each_item(body_, member, share.team, runs, is_unrolled, [&](const Expr& run, const Value&) {
      const Expr first = run * share.run;
      const Values left = left_run(first, share.run);
      for (size_t i = 0; i < products.size(); ++i) {
        Values dots;
        for (const Expr& column : columns) dots.push_back(dot(left, right_run(products[i], first, share.run, column)));
        body_.assign(sums[i], sums[i] + vector_of(dots));
      }
    });
    return sums;
  }

  // Neighbours with one scale, as in a quantised block, are added up before it is applied.
  Value dot(const Values& left, const ScaledFactor& run) {
    const std::optional<Values> codes = centered_codes(formula_, body_, run.factor, run.lanes);
    const Values factors = codes ? *codes : as_sums(formula_.values(run.factor, run.lanes));
    const Values scales = run.scale != nullptr ? formula_.values(run.scale, run.lanes) : Values();
    Values blocks, terms;
    for (size_t i = 0; i < left.size(); ++i) {
      terms.push_back(left[i] * factors[i]);
      if (i + 1 < left.size() && (scales.empty() || scales[i + 1] == scales[i])) continue;
      const Value sum = body_.let(sum_of(std::exchange(terms, {})));
      blocks.push_back(scales.empty() ? sum : sum * scales[i]);
    }
    return body_.let(sum_of(blocks));
  }

  const Job& job_;
  int64_t team_, teams_;
  Gemm gemm_{job_};
  const Node* left_ = gemm_.left.node;
  int64_t runs_ = left_->dim(-1).constant() / kDotRun;
  std::vector<const Group*> parts_;
  Shader shader_{job_, "matmul_dots"};
  Body body_{shader_};
  Formula formula_{body_};
  Value shared_row_;
  Index row_;  // Of the left operand and the result, without the last axis.
};

}  // namespace

extern const Tier matmul_dots_tier = {
    "matmul_dots", dots_candidates, [](const Job& job, const Schedule& schedule) { DotsKernel(job, schedule).emit(); },
    true};

}  // namespace weft::kernels
