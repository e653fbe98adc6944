#include "kernels/masks.h"

#include "base/text.h"
#include "kernels/hooks.h"

namespace weft::kernels {
namespace {

constexpr double kHighestHiddenScore = -0.99e30;

bool is_hidden_score(const Node* node) {
  const std::optional<HostTensor> value = uniform_value(node);
  return value && value->real(0) <= kHighestHiddenScore;
}

// How much an integer grows from one place to another, if positions and sums of them are all that differs.
std::optional<Expr> growth(const Node* node, const Index& from, const Index& to) {
  if (from == to) return Expr(0);
  if (is_view(*node)) return growth(node->inputs[0], index_before(*node, from), index_before(*node, to));
  if (node->op == Op::iota) return to[0] - from[0];
  if (node->dtype != DType::i32 && node->dtype != DType::i64) return std::nullopt;
  if (passes::is_call_of(node, Fn::cast)) return growth(node->inputs[0], from, to);
  const bool adds = passes::is_call_of(node, Fn::add);
  if (!adds && !passes::is_call_of(node, Fn::sub)) return std::nullopt;
  const std::optional<Expr> a = growth(node->inputs[0], from, to), b = growth(node->inputs[1], from, to);
  if (!a || !b) return std::nullopt;
  return adds ? *a + *b : *a - *b;
}

// Likewise for the margin by which a comparison holds.
std::optional<Expr> margin_growth(const Node* test, const Index& from, const Index& to) {
  if (is_view(*test)) return margin_growth(test->inputs[0], index_before(*test, from), index_before(*test, to));
  if (!passes::is_call_of(test, Fn::less) && !passes::is_call_of(test, Fn::less_equal)) return std::nullopt;
  const std::optional<Expr> a = growth(test->inputs[0], from, to), b = growth(test->inputs[1], from, to);
  return a && b ? std::optional(*b - *a) : std::nullopt;
}

class Block {
 public:
  explicit Block(const passes::Group& group) : group_(group), scores_(Matrices::of(*group.query_key)) {}

  // The corner at which the comparison holds if it holds anywhere in the block.
  std::optional<Index> best_corner(const Node* test) const {
    const Expr q = query("query"), k = key("key");
    const std::optional<Expr> margin = margin_growth(test, at(0, 0), at(q, k));
    for (const int by_query : {-1, 0, 1}) {
      for (const int by_key : {-1, 1}) {
        if (margin == q * by_query + k * by_key)
          return at(query(by_query > 0 ? "last_query" : "first_query"), key(by_key > 0 ? "last_key" : "first_key"));
      }
    }
    return std::nullopt;
  }

 private:
  Expr query(const char* name) const { return Expr::variable(name, scores_.rows[0]); }
  Expr key(const char* name) const { return Expr::variable(name, scores_.columns); }

  Index at(const Expr& query, const Expr& key) const {
    Index index = unflatten(Expr::variable("batch", product(scores_.batch)), scores_.batch);
    index.insert(index.end(), {query, key});
    return reshape_index(index, group_.query_key->shape, group_.scores->shape);
  }

  const passes::Group& group_;
  Matrices scores_;
};

}  // namespace

bool define_may_attend(Shader& shader) {
  const passes::Group& group = shader.job().group;
  const Block block(group);
  Body body(shader);
  Values conditions = {"true"};
  for (const Node* node = group.scores; passes::is_call_of(node, Fn::select) && is_hidden_score(node->inputs[2]);
       node = node->inputs[1]) {
    if (const std::optional<Index> corner = block.best_corner(node->inputs[0]))
      conditions.push_back(Formula(body).values(node->inputs[0], {*corner}).front());
  }
  body.line(format("return {};", join(conditions, " && ")));
  body.define("may_attend(batch: u32, first_query: u32, last_query: u32, first_key: u32, last_key: u32) -> bool");
  return conditions.size() > 1;
}

}  // namespace weft::kernels
