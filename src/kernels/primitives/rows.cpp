// Reductions along rows, and the work that follows on the same rows: softmax and every norm. A team of invocations
// shares each row. A short row stays in their registers from the first reduction to the store.
#include "ir/scalar_functions.h"
#include "kernels/emit/formula.h"
#include "kernels/emit/team.h"
#include "passes/layout/axis_order.h"

namespace weft::kernels {
namespace {

// Whether memory holds neighbouring rows closer together than a row's neighbouring elements.
bool rows_are_adjacent(const Job& job) {
  const Node& first = *job.group.anchor;
  const std::vector<int64_t> strides = source_strides(first.inputs[0], job.group, job.program);
  int last_kept = first.rank() - 1;
  while (last_kept >= 0 && first.shape[last_kept] == 1) --last_kept;
  return last_kept >= 0 && strides[last_kept] != 0 && strides[last_kept] < strides[first.reduced_axes().back()];
}

Shape row_shape_of(const Node& reduction) {
  Shape shape;
  for (const int axis : reduction.reduced_axes()) shape.push_back(reduction.inputs[0]->shape[axis]);
  return shape;
}

// A workgroup has ROWS teams of TEAM invocations, whose members lie STRIDE apart.
Schedules rows_candidates(const Job& job) {
  if (job.group.kind != Group::Kind::rows) return {};
  constexpr int64_t kThreads = 128;
  const bool are_adjacent = rows_are_adjacent(job);
  const int64_t count = size_class_of(job.group.anchor->size());
  const int64_t quads = size_class_of(ceil_div(product(row_shape_of(*job.group.anchor)), 4));
  // Many rows are parallel enough, and each invocation can take more of its row.
  const int64_t quads_each = count * quads < job.device().busy_workgroups(8) * kThreads ? 1 : 4;
  const int64_t team = power_of_two_within(divide_up(quads, quads_each), 1, are_adjacent ? 16 : 2 * kThreads);
  const int64_t rows = power_of_two_within(count, 1, std::max<int64_t>((are_adjacent ? 2 : 1) * kThreads / team, 1));
  return {{{{"TEAM", team}, {"ROWS", rows}, {"STRIDE", are_adjacent ? rows : 1}}}};
}

class RowsKernel {
 public:
  RowsKernel(const Job& job, const Schedule& schedule)
      : group_(job.group),
        team_(schedule["TEAM"]),
        rows_(schedule["ROWS"]),
        stride_(schedule["STRIDE"]),
        shader_(job, "rows") {}

  void emit() {
    const Dim count = group_.anchor->size();
    const Value row = body_.let(kGroup * rows_ + (stride_ > 1 ? team_start_ : kThread / team_));
    // Invocations past the last row repeat it, since all must reach the barriers.
    row_index_ = unflatten(body_.clamped(row, count), group_.anchor->shape);
    for (const Node* reduction : group_.prologue.reductions) reduce(*reduction);

    const Value exists = row < body_.index(count);
    if (group_.root_is_row) {
      body_.when(exists & equal(member_, 0), [&] { formula_.store_root({row_index_}, {}); });
    } else {
      body_.when(exists, [&] {
        for_each_quad([&](const Lanes& lanes, const Values& in_range, const Value& is_mine) {
          body_.when(is_mine, [&] { formula_.store_root(lanes, in_range); });
        });
      });
    }
    body_.finish();
    shader_.finish(team_ * rows_, ceil_div(count, rows_));
  }

 private:
  // Visits this invocation's quads of the row.
  void for_each_quad(const std::function<void(const Lanes&, const Values& in_range, const Value& is_mine)>& visit) {
    const Axes& axes = group_.anchor->reduced_axes();
    const Shape shape = row_shape_of(*group_.anchor);
    const Dim quads = ceil_div(product(shape), 4);
    const bool is_unrolled = quads.is_constant() && quads.constant() <= 4 * team_;
    for_each_item(body_, body_.variable(member_, team_), team_, quads, is_unrolled,
                  [&](const Expr& quad, const Value& is_mine) {
                    const kir::Quad columns = body_.quad(quad, product(shape));
                    Lanes lanes(4, row_index_);
                    for (size_t lane = 0; lane < 4; ++lane) {
                      const Index within_row = unflatten(columns.positions[lane], shape);
                      for (size_t i = 0; i < axes.size(); ++i) lanes[lane][axes[i]] = within_row[i];
                    }
                    visit(lanes, columns.in_range, is_mine);
                  });
  }

  void reduce(const Node& node) {
    const Value total = body_.var(kir::literal(neutral_element(node.reduction(), node.dtype)));
    const auto add = [&](const Value& term) {
      body_.assign(total, combine(node.reduction(), node.dtype, total, term));
    };
    for_each_quad([&](const Lanes& lanes, const Values& in_range, const Value& is_mine) {
      const Values terms = formula_.values(node.inputs[0], lanes);
      for (size_t lane = 0; lane < 4; ++lane) body_.when(is_mine & in_range[lane], [&] { add(terms[lane]); });
    });

    // Each round, every member combines the totals of up to 16 members, so that in the end all hold the row's.
    const Value partials =
        team_ > 1 ? shader_.workgroup_array("partials_" + total->name, total.type(), team_ * rows_) : Value();
    for (int64_t done = 1; done < team_; done *= 16) {
      if (done > 1) body_.barrier();
      body_.assign(partials[kThread], total);
      body_.barrier();
      const int64_t count = std::min<int64_t>(16, team_ / done);
      const Value first = body_.let(team_start_ + member_ / (done * count) * (done * count * stride_));
      body_.assign(total, partials[first + 0]);
      for (int64_t i = 1; i < count; ++i) add(partials[first + i * done * stride_]);
    }
    formula_.provide(&node, {total});
  }

  const Group& group_;
  int64_t team_, rows_, stride_;
  Shader shader_;
  Body body_{shader_};
  Formula formula_{body_};
  Value member_ = body_.let(kThread / stride_ % team_, "member");
  Value team_start_ = body_.let(kThread - member_ * stride_, "team_start");
  Index row_index_;
};

}  // namespace

extern const Tier rows_tier = {
    "rows", rows_candidates, [](const Job& job, const Schedule& schedule) { RowsKernel(job, schedule).emit(); }, true};

}  // namespace weft::kernels
