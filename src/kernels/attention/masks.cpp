#include "kernels/attention/masks.h"

#include "kernels/emit/hooks.h"

namespace weft::kernels {
namespace {

constexpr double kHighestHiddenScore = -0.99e30;
constexpr int kMostSteps = 12;

bool is_hidden_score(const Node* node) {
  const std::optional<HostTensor> value = uniform_value(node);
  return value && value->real(0) <= kHighestHiddenScore;
}

bool is_position(const Node* node) { return node->dtype == DType::i32 || node->dtype == DType::i64; }

// How much an integer grows from one place to another, if positions and sums of them are all that differs. For a
// comparison, how much the margin by which it holds grows. Masks are short formulas, so this gives up after `steps`.
std::optional<Expr> growth(const Node* node, const Index& from, const Index& to, int steps) {
  if (from == to) return Expr(0);
  if (node->op == Op::iota) return to[0] - from[0];
  if (steps-- == 0) return std::nullopt;
  if (is_view(*node)) return growth(node->inputs[0], index_before(*node, from), index_before(*node, to), steps);
  if (node->op != Op::elementwise || !is_position(node->inputs[0])) return std::nullopt;
  const bool compares = node->fn() == Fn::less || node->fn() == Fn::less_equal;
  if (node->fn() == Fn::cast && is_position(node)) return growth(node->inputs[0], from, to, steps);
  if (!compares && node->fn() != Fn::add && node->fn() != Fn::sub) return std::nullopt;
  const std::optional<Expr> a = growth(node->inputs[0], from, to, steps), b = growth(node->inputs[1], from, to, steps);
  if (!a || !b) return std::nullopt;
  return compares ? *b - *a : node->fn() == Fn::add ? *a + *b : *a - *b;
}

class ScoreTile {
 public:
  explicit ScoreTile(const Group& group) : group_(group), scores_(Matrices::of(group.attention.query_key)) {}

  // The corner at which the comparison holds if it holds anywhere in the tile.
  std::optional<Index> best_corner(const Node* test) const {
    const Expr q = query("query"), k = key("key");
    const std::optional<Expr> margin = growth(test, at(0, 0), at(q, k), kMostSteps);
    for (const int by_query : {-1, 0, 1}) {
      for (const int by_key : {-1, 1}) {
        if (margin == q * by_query + k * by_key)
          return at(query(by_query > 0 ? "last_query" : "first_query"), key(by_key > 0 ? "last_key" : "first_key"));
      }
    }
    return std::nullopt;
  }

 private:
  Expr query(const char* name) const { return Expr::variable(name, scores_.rows); }
  Expr key(const char* name) const { return Expr::variable(name, scores_.columns); }

  Index at(const Expr& query, const Expr& key) const {
    const Index index = scores_.index(Expr::variable("batch", scores_.batch), query, key);
    return reshape_index(index, group_.attention.query_key->shape, group_.attention.scores->shape);
  }

  const Group& group_;
  Matrices scores_;
};

}  // namespace

bool define_may_attend(Shader& shader) {
  const Group& group = shader.job().group;
  const ScoreTile tile(group);
  Values arguments;
  for (const char* name : {"batch", "first_query", "last_query", "first_key", "last_key"})
    arguments.push_back(kir::named(name));
  Body body(shader, "may_attend", arguments);
  Value may_attend = kir::boolean(true);
  for (const Node* node = group.attention.scores; is_call_of(node, Fn::select) && is_hidden_score(node->inputs[2]);
       node = node->inputs[1]) {
    if (const std::optional<Index> corner = tile.best_corner(node->inputs[0]))
      may_attend = may_attend & Formula(body).values(node->inputs[0], {*corner}).front();
  }
  body.finish(may_attend);
  return !is_true(may_attend);
}

}  // namespace weft::kernels
