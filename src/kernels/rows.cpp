// Reductions along rows, and the work that follows on the same rows: softmax and every norm. A team of invocations
// shares each row. A short row stays in their registers from the first reduction to the store.
#include <algorithm>
#include <functional>

#include "base/text.h"
#include "ir/scalar_functions.h"
#include "kernels/formula.h"
#include "kernels/layout.h"
#include "kernels/scalar_code.h"
#include "kernels/tuning.h"

namespace weft::kernels {
namespace {

class RowsKernel {
 public:
  explicit RowsKernel(const Job& job)
      : job_(job),
        data_(*job.group.anchor->inputs[0]),
        axes_(job.group.anchor->axes),
        shader_(job),
        body_(shader_),
        formula_(body_) {
    for (const int axis : axes_) row_shape_.push_back(data_.shape[axis]);
    quads_ = ceil_div(product(row_shape_), 4);
    tiling_ = tile_rows(job.group.anchor->size(), quads_, rows_are_adjacent());
  }

  void add() {
    const Dim rows = job_.group.anchor->size();
    body_.line(format("let member = thread / {}u % {}u;", tiling_.member_stride, tiling_.team));
    body_.line(format("let team_start = thread - member * {}u;", tiling_.member_stride));
    const std::string place = tiling_.member_stride > 1 ? "team_start" : format("thread / {}u", tiling_.team);
    const std::string row = body_.let(format("group * {}u + {}", tiling_.rows, place));
    // Invocations past the last row repeat it, since all must reach the barriers.
    row_index_ = unflatten(body_.clamped(row, rows), job_.group.anchor->shape);

    for (const Node* reduction : job_.group.reductions) reduce(*reduction);

    body_.open(format("if ({} < {}{})", row, body_.print(rows), job_.group.root_is_row ? " && member == 0u" : ""));
    if (job_.group.root_is_row) {
      formula_.store_root({row_index_}, {});
    } else {
      for_each_quad([&](const Lanes& lanes, const Values& in_range, const std::string& is_mine) {
        body_.open(format("if ({})", is_mine));
        formula_.store_root(lanes, in_range);
        body_.close();
      });
    }
    body_.close();
    body_.define("run(group: u32, thread: u32)");
    shader_.finish("rows", tiling_.team * tiling_.rows, ceil_div(rows, tiling_.rows));
  }

 private:
  // Whether memory holds neighbouring rows closer together than a row's neighbouring elements.
  bool rows_are_adjacent() const {
    const std::vector<int64_t> strides = source_strides(&data_, job_.group, job_.program);
    int last_kept = data_.rank() - 1;
    while (last_kept >= 0 && job_.group.anchor->shape[last_kept] == 1) --last_kept;
    return last_kept >= 0 && strides[last_kept] != 0 && strides[last_kept] < strides[axes_.back()];
  }

  // Visits this invocation's share of the row.
  void for_each_quad(
      const std::function<void(const Lanes&, const Values& in_range, const std::string& is_mine)>& visit) {
    const auto visit_quad = [&](const Expr& quad, const std::string& is_mine) {
      const Quad columns = body_.quad(quad, product(row_shape_));
      Lanes lanes(4, row_index_);
      for (size_t lane = 0; lane < 4; ++lane) {
        const Index within_row = unflatten(columns.positions[lane], row_shape_);
        for (size_t i = 0; i < axes_.size(); ++i) lanes[lane][axes_[i]] = within_row[i];
      }
      visit(lanes, columns.in_range, is_mine);
    };
    if (!tiling_.is_unrolled) {
      body_.open(format("for (var quad = member; quad < {}; quad += {}u)", body_.print(quads_), tiling_.team));
      visit_quad(Expr::variable("quad", quads_), "true");
      return body_.close();
    }
    for (int64_t first = 0; first < quads_.constant(); first += tiling_.team) {
      const Expr quad = Expr::variable("member", tiling_.team) + first;
      const std::string is_mine = body_.less(quad, quads_);
      visit_quad(is_mine == "true" ? quad : body_.clamped(body_.print(quad), quads_), is_mine);
    }
  }

  void reduce(const Node& node) {
    const std::string total = body_.var(literal(neutral_element(node.reduction, node.dtype)));
    const auto add = [&](const std::string& term) {
      return format("{} = {};", total, combine(node.reduction, node.dtype, total, term));
    };
    for_each_quad([&](const Lanes& lanes, const Values& in_range, const std::string& is_mine) {
      const Values terms = formula_.values(node.inputs[0], lanes);
      for (size_t lane = 0; lane < 4; ++lane) {
        const bool is_certain = is_mine == "true" && in_range[lane] == "true";
        body_.line(is_certain ? add(terms[lane])
                              : format("if (({}) & ({})) {{ {} }}", is_mine, in_range[lane], add(terms[lane])));
      }
    });

    // Each round, every member combines the totals of up to 16 members, so that in the end all hold the row's.
    const std::string partials = "partials_" + total;
    if (tiling_.team > 1)
      shader_.add_code(format("var<workgroup> {}: array<{}, {}>;\n", partials, register_type(node.dtype),
                              tiling_.team * tiling_.rows));
    for (uint32_t done = 1; done < tiling_.team; done *= 16) {
      if (done > 1) body_.line("workgroupBarrier();");
      body_.line(format("{}[thread] = {};", partials, total));
      body_.line("workgroupBarrier();");
      const uint32_t count = std::min(16U, tiling_.team / done);
      const std::string first =
          body_.let(format("team_start + member / {0}u * {1}u", done * count, done * count * tiling_.member_stride));
      for (uint32_t i = 0; i < count; ++i) {
        const std::string term = format("{}[{} + {}u]", partials, first, i * done * tiling_.member_stride);
        body_.line(i == 0 ? format("{} = {};", total, term) : add(term));
      }
    }
    formula_.provide(&node, {total});
  }

  const Job& job_;
  const Node& data_;
  const Axes& axes_;
  Shape row_shape_;
  Dim quads_;
  RowTiling tiling_{};
  Shader shader_;
  Body body_;
  Formula formula_;
  Index row_index_;
};

}  // namespace

void add_rows(const Job& job) { RowsKernel(job).add(); }

}  // namespace weft::kernels
