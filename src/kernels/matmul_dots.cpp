// Matmul of a few rows with a right operand that is stored column by column, as 4-bit weights are. A team of
// invocations shares each quad of the result. Each takes whole runs of the depth, so that one load brings a block of
// weights. If the left operand is a norm, every workgroup first computes the row's statistics for itself.
#include <algorithm>
#include <utility>

#include "base/math.h"
#include "base/text.h"
#include "ir/scalar_functions.h"
#include "kernels/cursor.h"
#include "kernels/hooks.h"
#include "kernels/packed_codes.h"
#include "kernels/scalar_code.h"
#include "kernels/team.h"
#include "passes/fuse_decoding.h"
#include "passes/trace.h"

namespace weft::kernels {
namespace {

using passes::kDotRun;

constexpr int64_t kQuadsInRun = kDotRun / 4;
// The elements of the left row that an invocation takes at a time, while the whole workgroup shares that row.
constexpr int64_t kStep = 8;

struct DotTiling {
  int64_t team, teams;
};

// Small products are bound by latency, so every run gets an invocation. Large ones save on the team's final sum.
DotTiling tile_dots(int64_t runs, int64_t quads, int64_t products) {
  constexpr int64_t kMostThreads = 256, kBusyThreads = 96 << 10, kBusyWorkgroups = 256;
  const int64_t runs_each =
      std::max(std::clamp<int64_t>(runs * quads * products / kBusyThreads, 1, 4), divide_up(runs, kMostThreads));
  const int64_t team = divide_up(runs, runs_each);
  const int64_t least_teams = std::min(divide_up(int64_t{64}, team), quads);
  return {team, std::clamp(quads / kBusyWorkgroups, least_teams, std::max(kMostThreads / team, least_teams))};
}

class DotsKernel {
 public:
  DotsKernel(const Job& job, int row_axes)
      : job_(job),
        left_(job.group.anchor->inputs[0]),
        result_(Matrices::of(*job.group.anchor, row_axes)),
        quads_(ceil_div(result_.columns, 4)),
        runs_(left_->shape.back().constant() / kDotRun),
        tiling_(tile_dots(runs_, quads_.hint(), job.group.twin != nullptr ? 2 : 1)),
        vector_type_(format("vec4<{}>", register_type(left_->dtype))),
        shader_(job),
        body_(shader_),
        formula_(body_),
        products_{job.group.anchor} {
    if (job.group.twin != nullptr) products_.push_back(job.group.twin);
  }

  void add() {
    const Shape grid = {product(result_.batch), ceil_div(quads_, tiling_.teams), product(result_.rows)};
    const Index place = unflatten(Expr::variable("group", product(grid)), grid);
    row_ = unflatten(place[0] * grid[2] + place[2], std::span(left_->shape).first(left_->rank() - 1));
    body_.line(format("let member = thread % {}u;", tiling_.team));
    const std::string quad =
        body_.let(format("{} * {}u + thread / {}u", body_.print(place[1]), tiling_.teams, tiling_.team));
    // Teams past the last quad repeat it, since all must reach the barriers.
    const Quad columns = body_.quad(body_.clamped(quad, quads_), result_.columns);

    for (const Node* reduction : job_.group.reductions) reduce_row(*reduction);
    if (stages_row()) stage_row();
    const Values sums = multiply(columns.positions);
    const auto plus = [](const std::string& a, const std::string& b) { return a + " + " + b; };
    Team{"member", tiling_.team, threads()}.share(body_, sums, vector_type_, plus, Team::Receiver::first_member);

    body_.open(format("if (member == 0u && {} < {})", quad, body_.print(quads_)));
    Lanes lanes(4, row_);
    for (size_t lane = 0; lane < 4; ++lane) lanes[lane].push_back(columns.positions[lane]);
    for (size_t i = 0; i < products_.size(); ++i) provide_sums(formula_, body_, products_[i], sums[i]);
    formula_.store_root(lanes, columns.in_range);
    body_.close();
    body_.define("run(group: u32, thread: u32)");
    shader_.finish("matmul_dots", threads(), product(grid),
                   products_[0]->size() * left_->shape.back() * 2 * std::ssize(products_));
  }

 private:
  // A run of a right operand's column, as a factor and perhaps a scale.
  struct Run {
    const Node *factor, *scale;
    Lanes lanes;
  };

  uint32_t threads() const { return static_cast<uint32_t>(tiling_.team * tiling_.teams); }
  bool loops() const { return tiling_.team < runs_; }
  Expr run_variable() const { return Expr::variable(loops() ? "run" : "member", runs_); }

  // Runs lie far apart, so a row that is wide in memory is slow to load from there. The stride avoids bank conflicts.
  int64_t staged_stride() const { return runs_ | 1; }
  bool stages_row() const {
    const auto for_sums = threads() * (16 * std::ssize(products_) + 4 * std::ssize(job_.group.reductions));
    return (job_.group.norm != nullptr || (left_->dtype == DType::f32 && tiling_.teams > 1)) &&
           staged_stride() * kQuadsInRun * 16 + for_sums + 64 <= job_.target.limits.max_workgroup_memory;
  }

  // Visits this invocation's steps along the row. A few are unrolled, so that later visits find their loads done.
  void for_each_step(const std::function<void(const Expr& step, const std::string& is_mine)>& visit) {
    const int64_t steps = runs_ * kDotRun / kStep;
    if (steps > 4 * int64_t{threads()}) {
      body_.open(format("for (var step = thread; step < {}u; step += {}u)", steps, threads()));
      visit(Expr::variable("step", steps), "true");
      return body_.close();
    }
    for (int64_t first = 0; first < steps; first += threads()) {
      const Expr step = Expr::variable("thread", threads()) + first;
      const std::string is_mine = body_.less(step, steps);
      visit(is_mine == "true" ? step : body_.clamped(body_.print(step), steps), is_mine);
    }
  }

  static Lanes along_row(const Index& row, const Expr& first, int64_t count) {
    Lanes lanes(count, row);
    for (int lane = 0; Index& index : lanes) index.push_back(first + lane++);
    return lanes;
  }

  void reduce_row(const Node& node) {
    const auto is_norm = [&](const Node* x) { return x == job_.group.norm; };
    Index row = passes::trace(left_, along_row(row_, 0, 1)[0], is_norm).index;
    row.pop_back();
    const auto add = [&](const std::string& a, const std::string& b) {
      return combine(node.reduction, node.dtype, a, b);
    };
    const std::string total = body_.var(literal(neutral_element(node.reduction, node.dtype)));
    for_each_step([&](const Expr& step, const std::string& is_mine) {
      const Values terms = formula_.values(node.inputs[0], along_row(row, step * kStep, kStep));
      body_.open(format("if ({})", is_mine));
      for (const std::string& term : terms) body_.line(format("{} = {};", total, add(total, term)));
      body_.close();
    });
    Team{"thread", threads(), threads()}.share(body_, {total}, register_type(node.dtype), add, Team::Receiver::all);
    formula_.provide(&node, {total});
  }

  void stage_row() {
    shader_.add_code(format("var<workgroup> staged: array<{}, {}>;\n", vector_type_, staged_stride() * kQuadsInRun));
    for_each_step([&](const Expr& step, const std::string& is_mine) {
      const Values values = formula_.values(left_, along_row(row_, step * kStep, kStep));
      for (int64_t i = 0; i < kStep / 4; ++i) {
        const Expr quad = step * (kStep / 4) + i;
        body_.line(format("if ({}) {{ staged[{}] = vec4({}); }}", is_mine,
                          body_.print(quad % kQuadsInRun * staged_stride() + quad / kQuadsInRun),
                          join(std::span(values).subspan(i * 4, 4), ", ")));
      }
    });
    body_.line("workgroupBarrier();");
  }

  Values left_run() {
    if (!stages_row()) return formula_.values(left_, along_row(row_, run_variable() * kDotRun, kDotRun));
    Values values;
    for (int64_t i = 0; i < kDotRun; ++i) {
      const std::string quad = body_.let(format("staged[{}]", body_.print(run_variable() + i / 4 * staged_stride())));
      values.push_back(format("{}.{}", quad, "xyzw"[i % 4]));
    }
    return values;
  }

  Run right_run(const Node* product, const Expr& column) const {
    Lanes lanes = along_row(row_, run_variable() * kDotRun, kDotRun);
    for (Index& index : lanes) index.end()[-2] = std::exchange(index.back(), column);
    const Program& program = job_.program;
    Cursor right = behind_views({product->inputs[1], std::move(lanes)}, program);
    while (passes::is_float_cast(right.node) && !passes::is_rounding_cast(right.node) &&
           !program.is_in_memory(right.node))
      right = behind_views(right.input(0), program);
    if (!computes(right.node, Fn::mul, program) || !is_float(right.node->dtype))
      return {right.node, nullptr, std::move(right.lanes)};
    return {right.node->inputs[0], right.node->inputs[1], std::move(right.lanes)};
  }

  // A variable for each product, with this invocation's part of its four sums.
  Values multiply(const std::vector<Expr>& columns) {
    Values sums;
    for (size_t i = 0; i < products_.size(); ++i) sums.push_back(body_.var(vector_type_ + "()"));
    if (loops()) body_.open(format("for (var run = member; run < {}u; run += {}u)", runs_, tiling_.team));
    const Values left = left_run();
    for (size_t i = 0; i < products_.size(); ++i) {
      Values dots;
      for (const Expr& column : columns) dots.push_back(dot(left, right_run(products_[i], column)));
      body_.line(format("{} += vec4({});", sums[i], join(dots, ", ")));
    }
    if (loops()) body_.close();
    return sums;
  }

  // Neighbours with one scale, as in a quantised block, are added up before it is applied.
  std::string dot(const Values& left, const Run& run) {
    const std::optional<Values> codes = centered_codes(formula_, body_, run.factor, run.lanes);
    const Values factors = codes ? *codes : formula_.values(run.factor, run.lanes);
    const Values scales = run.scale != nullptr ? formula_.values(run.scale, run.lanes) : Values(left.size());
    Values blocks, terms;
    for (size_t i = 0; i < left.size(); ++i) {
      terms.push_back(left[i] + " * " + factors[i]);
      if (i + 1 < left.size() && scales[i + 1] == scales[i]) continue;
      const std::string sum = body_.let(join(std::exchange(terms, {}), " + "));
      blocks.push_back(run.scale != nullptr ? sum + " * " + scales[i] : sum);
    }
    return body_.let(join(blocks, " + "));
  }

  const Job& job_;
  const Node* left_;
  Matrices result_;
  Dim quads_;
  int64_t runs_;
  DotTiling tiling_;
  std::string vector_type_;
  Shader shader_;
  Body body_;
  Formula formula_;
  Nodes products_;
  Index row_;  // Of the left operand and the result, without the last axis.
};

}  // namespace

void add_dots(const Job& job, int row_axes) { DotsKernel(job, row_axes).add(); }

}  // namespace weft::kernels
