// Matmul of a few rows with a right operand that is stored column by column, as 4-bit weights are. A team of
// invocations shares each quad of the result. Each takes whole runs of the depth, so that one load brings a block of
// weights. If the left operand is a norm, every workgroup first computes the row's statistics for itself.
#include <algorithm>
#include <bit>
#include <utility>

#include "base/math.h"
#include "base/text.h"
#include "ir/scalar_functions.h"
#include "kernels/hooks.h"
#include "kernels/packed_codes.h"
#include "kernels/scalar_code.h"
#include "passes/fuse_decoding.h"
#include "passes/trace.h"

namespace weft::kernels {
namespace {

using passes::kDotRun;

struct DotTiling {
  int64_t team, teams;
};

// Small products are bound by latency, so every run gets an invocation. Large ones save on the team's final sum.
DotTiling tile_dots(int64_t runs, int64_t quads) {
  constexpr int64_t kMostThreads = 256, kBusyThreads = 1 << 16, kBusyWorkgroups = 256;
  const int64_t runs_each =
      std::max(std::clamp<int64_t>(runs * quads / kBusyThreads, 1, 4), divide_up(runs, kMostThreads));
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
        rows_(product(result_.rows)),
        quads_(ceil_div(result_.columns, 4)),
        runs_(left_->shape.back().constant() / kDotRun),
        tiling_(tile_dots(runs_, quads_.hint())),
        shader_(job),
        body_(shader_),
        formula_(body_),
        products_{job.group.anchor} {
    if (job.group.twin != nullptr) products_.push_back(job.group.twin);
  }

  void add() {
    const Dim tiles = ceil_div(quads_, tiling_.teams);
    const Dim workgroups = product(result_.batch) * tiles * rows_;
    const Index place = unflatten(Expr::variable("group", workgroups), Shape{product(result_.batch), tiles, rows_});
    row_ = unflatten(place[0] * rows_ + place[2], std::span(left_->shape).first(left_->rank() - 1));
    for (const Node* reduction : job_.group.reductions) reduce_row(*reduction);

    body_.line(format("let member = thread % {}u;", tiling_.team));
    const std::string quad =
        body_.let(format("{} * {}u + thread / {}u", body_.print(place[1]), tiling_.teams, tiling_.team));
    // Teams past the last quad repeat it, since all must reach the barriers.
    const Quad columns = body_.quad(body_.clamped(quad, quads_), result_.columns);
    const Values sums = multiply(columns.positions);
    share(sums, format("vec4<{}>", register_type(left_->dtype)), "member", tiling_.team,
          [](const std::string& a, const std::string& b) { return a + " + " + b; });

    body_.open(format("if (member == 0u && {} < {})", quad, body_.print(quads_)));
    Lanes lanes(4, row_);
    for (size_t lane = 0; lane < 4; ++lane) lanes[lane].push_back(columns.positions[lane]);
    for (size_t i = 0; i < products_.size(); ++i) provide_sums(formula_, body_, products_[i], sums[i]);
    formula_.store_root(lanes, columns.in_range);
    body_.close();
    body_.define("run(group: u32, thread: u32)");
    shader_.finish("matmul_dots", threads(), workgroups,
                   products_[0]->size() * left_->shape.back() * 2 * std::ssize(products_));
  }

 private:
  uint32_t threads() const { return static_cast<uint32_t>(tiling_.team * tiling_.teams); }
  bool is_stored(const Node* node) const { return job_.program.stored.contains(node); }

  // Combines each variable over a team of neighbouring invocations. The first few of them do half of the work.
  template <class Combine>
  void share(const Values& variables, const std::string& type, const std::string& member, int64_t team, Combine combine,
             bool for_all = false) {
    if (team == 1) return;
    const int64_t leaders = team <= 8 ? team : int64_t{1} << (std::bit_width(static_cast<uint64_t>(team)) / 2);
    const auto gather = [&](const std::string& variable, const std::string& at) {
      return format("{} = {};", variable, combine(variable, format("shared_{}[{}]", variable, at)));
    };
    for (const std::string& variable : variables) {
      shader_.add_code(format("var<workgroup> shared_{}: array<{}, {}>;\n", variable, type, threads()));
      body_.line(format("shared_{0}[thread] = {0};", variable));
    }
    body_.line("workgroupBarrier();");
    if (leaders < team) {
      body_.open(format("if ({} < {}u)", member, leaders));
      for (const std::string& variable : variables) {
        for (int64_t offset = leaders; offset < team; offset += leaders) {
          const std::string step = gather(variable, format("thread + {}u", offset));
          body_.line(offset + leaders <= team ? step : format("if ({} < {}u) {{ {} }}", member, team - offset, step));
        }
        body_.line(format("shared_{0}[thread] = {0};", variable));
      }
      body_.close();
      body_.line("workgroupBarrier();");
    }
    body_.open(for_all ? "" : format("if ({} == 0u)", member));
    for (const std::string& variable : variables) {
      body_.line(format("{0} = shared_{0}[thread - {1}];", variable, member));
      for (int64_t i = 1; i < leaders; ++i) body_.line(gather(variable, format("thread - {} + {}u", member, i)));
    }
    body_.close();
  }

  void reduce_row(const Node& node) {
    Index start = row_;
    start.emplace_back(0);
    const Index row = passes::trace(left_, start, [&](const Node* x) { return x == job_.group.norm; }).index;
    const auto add = [&](const std::string& a, const std::string& b) {
      return combine(node.reduction, node.dtype, a, b);
    };
    const std::string total = body_.var(literal(neutral_element(node.reduction, node.dtype)));
    constexpr int64_t kStep = 8;
    const int64_t steps = runs_ * kDotRun / kStep;
    body_.open(format("for (var step = thread; step < {}u; step += {}u)", steps, threads()));
    Lanes lanes(kStep, row);
    for (int lane = 0; Index& index : lanes) index.back() = Expr::variable("step", steps) * kStep + lane++;
    for (const std::string& term : formula_.values(node.inputs[0], lanes))
      body_.line(format("{} = {};", total, add(total, term)));
    body_.close();
    share({total}, std::string(register_type(node.dtype)), "thread", threads(), add, true);
    formula_.provide(&node, {total});
  }

  // A variable for each product, with this invocation's part of its four sums.
  Values multiply(const std::vector<Expr>& columns) {
    Values sums;
    for (size_t i = 0; i < products_.size(); ++i)
      sums.push_back(body_.var(format("vec4<{}>()", register_type(left_->dtype))));
    const bool loops = tiling_.team < runs_;
    if (loops) body_.open(format("for (var run = member; run < {}u; run += {}u)", runs_, tiling_.team));
    Lanes lanes(kDotRun, row_);
    for (int step = 0; Index& index : lanes)
      index.push_back(Expr::variable(loops ? "run" : "member", runs_) * kDotRun + step++);
    const Values left = formula_.values(left_, lanes);
    for (size_t i = 0; i < products_.size(); ++i) {
      Values dots;
      for (const Expr& column : columns) {
        Lanes in_column = lanes;
        for (Index& index : in_column) {
          index.end()[-2] = index.back();
          index.back() = column;
        }
        dots.push_back(dot(left, products_[i]->inputs[1], std::move(in_column)));
      }
      body_.line(format("{} += vec4({});", sums[i], join(dots, ", ")));
    }
    if (loops) body_.close();
    return sums;
  }

  // Neighbours with one scale, as in a quantised block, are added up before it is applied.
  std::string dot(const Values& left, const Node* right, Lanes lanes) {
    for (; !is_stored(right) && (is_view(*right) || passes::is_float_cast(right)); right = right->inputs[0]) {
      for (Index& index : lanes) index = is_view(*right) ? index_before(*right, index) : index;
    }
    const bool is_scaled = !is_stored(right) && passes::is_call_of(right, Fn::mul) && is_float(right->dtype);
    const Node* unscaled = is_scaled ? right->inputs[0] : right;
    const std::optional<Values> codes = centered_codes(formula_, body_, unscaled, lanes);
    const Values factors = codes ? *codes : formula_.values(unscaled, lanes);
    const Values scales = is_scaled ? formula_.values(right->inputs[1], lanes) : Values(lanes.size());
    if (is_scaled) shader_.note_origin(*right);
    Values blocks, terms;
    for (size_t i = 0; i < lanes.size(); ++i) {
      terms.push_back(left[i] + " * " + factors[i]);
      if (i + 1 < lanes.size() && scales[i + 1] == scales[i]) continue;
      const std::string sum = body_.let(join(std::exchange(terms, {}), " + "));
      blocks.push_back(is_scaled ? sum + " * " + scales[i] : sum);
    }
    return body_.let(join(blocks, " + "));
  }

  const Job& job_;
  const Node* left_;
  Matrices result_;
  Dim rows_, quads_;
  int64_t runs_;
  DotTiling tiling_;
  Shader shader_;
  Body body_;
  Formula formula_;
  Nodes products_;
  Index row_;  // Of the left operand and the result, without the last axis.
};

}  // namespace

void add_dots(const Job& job, int row_axes) { DotsKernel(job, row_axes).add(); }

}  // namespace weft::kernels
