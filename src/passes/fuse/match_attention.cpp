#include <algorithm>
#include <cmath>

#include "ir/index.h"
#include "passes/fuse/regions.h"

namespace weft::passes {
namespace {

// The kernel keeps a query's whole result in registers.
constexpr int64_t kMaxValueSize = 512;
constexpr size_t kMaxScoreNodes = 48;

// Whether the node keeps every element at its row-major position.
bool keeps_order(const Node* node) {
  Axes walked = node->op == Op::view ? node->view().axes : Axes();
  std::erase(walked, -1);
  return is_rearrangement(*node) && std::is_sorted(walked.begin(), walked.end());
}

// Walks back from the second matmul, collecting the nodes that it passes.
class Matcher {
 public:
  Nodes members;

  const Node* skip_casts(const Node* node) {
    while (is_float_cast(node)) node = take(node)->inputs[0];
    return node;
  }

  const Node* skip_casts_and_reshapes(const Node* node) {
    while (is_float_cast(node) || keeps_order(node)) node = take(node)->inputs[0];
    return node;
  }

  // Takes the node if it applies `fn`.
  const Node* call(const Node* node, Fn fn) {
    node = skip_casts(node);
    return is_call_of(node, fn) ? take(node) : nullptr;
  }

  // Matches x fn reduce(x), over the last axis, and returns x, after any cast that rounds it.
  const Node* against_own_row(const Node* node, Fn fn, Reduction how) {
    const Node* combined = call(node, fn);
    if (combined == nullptr) return nullptr;
    const Node* spread = skip_casts(combined->inputs[1]);
    if (spread->op != Op::view || spread->inputs[0]->rank() != spread->rank()) return nullptr;
    const Node* total = skip_casts(take(spread)->inputs[0]);
    if (total->op != Op::reduce || total->reduction() != how || total->reduced_axes() != Axes{total->rank() - 1})
      return nullptr;
    const Node* x = skip_casts(combined->inputs[0]);
    if (skip_casts(take(total)->inputs[0]) != x || broadcast(spread->inputs[0], x->shape).node() != spread)
      return nullptr;
    x = combined->inputs[0];
    while (is_float_cast(x) && !is_rounding_cast(x)) x = x->inputs[0];
    return x;
  }

  // Matches select(is_nan(p), 0, p), which PyTorch adds for rows that are masked whole, and returns p.
  const Node* without_nan_guard(const Node* node) {
    if (!is_call_of(node, Fn::select)) return node;
    const std::optional<HostTensor> fill = uniform_value(node->inputs[1]);
    const Node* test = call(node->inputs[0], Fn::is_nan);
    const Node* guarded = skip_casts(node->inputs[2]);
    return fill && fill->real(0) == 0 && test != nullptr && skip_casts(test->inputs[0]) == guarded
               ? (take(node), guarded)
               : node;
  }

  // Matches select(max(scores) == -infinity, 0, p), which lets a NaN through, and returns p.
  const Node* without_empty_row_guard(const Node* node) {
    if (!is_call_of(node, Fn::select) || node->inputs[0]->op != Op::view) return node;
    const Node *spread = node->inputs[0], *test = spread->inputs[0], *guarded = node->inputs[2];
    if (!is_call_of(test, Fn::equal) || test->rank() != node->rank() || broadcast(test, node->shape).node() != spread)
      return node;
    const std::optional<HostTensor> fill = uniform_value(node->inputs[1]), bound = uniform_value(test->inputs[1]);
    if (!fill || fill->real(0) != 0 || !bound || bound->real(0) != -INFINITY) return node;
    // The maximum must be the one that the softmax subtracts.
    const Node* exponentials = is_call_of(guarded, Fn::div) ? guarded->inputs[0] : guarded;
    const Node* shifted = is_call_of(exponentials, Fn::exp) ? exponentials->inputs[0] : guarded;
    if (!is_call_of(shifted, Fn::sub) || broadcast(test->inputs[0], node->shape).node() != shifted->inputs[1])
      return node;
    for (const Node* member : {node, spread, test}) take(member);
    return guarded;
  }

  // Matches p without its last column, and returns p.
  const Node* with_last_column(const Node* node) {
    if (node->op != Op::view) return node;
    const Node* whole = node->inputs[0];
    const bool drops_one = whole->rank() == node->rank() && whole->dim(-1) == node->dim(-1) + 1 &&
                           slice(whole, -1, 0, node->dim(-1)).node() == node;
    return drops_one ? (take(node), whole) : node;
  }

  // Matches scores with a column of sinks after them, and returns that concat. Exports subtract the maximum twice.
  const Node* with_sinks(const Node* node) {
    Matcher shifted = *this;
    if (const Node* unshifted = shifted.against_own_row(node, Fn::sub, Reduction::max)) {
      *this = std::move(shifted);
      node = unshifted;
    }
    node = skip_casts(node);
    const bool has_sinks = node->op == Op::concat && node->axis() == node->rank() - 1 && node->inputs.size() == 2 &&
                           node->inputs[1]->dim(-1) == 1;
    return has_sinks ? take(node) : nullptr;
  }

  // Finds a matmul that the scores are computed from in place, and takes the nodes in between.
  const Node* find_product(const Node* scores, const RegionContext& context) {
    Nodes nearby = {scores};
    const Node* product = nullptr;
    for (size_t i = 0; i < nearby.size() && i < kMaxScoreNodes; ++i) {
      const Node* node = nearby[i];
      if (context.claimed[node->id]) continue;
      if (node->op == Op::matmul && product == nullptr) product = node;
      if (node->op != Op::elementwise && !keeps_order(node)) continue;
      for (const Node* input : node->inputs) {
        if (std::find(nearby.begin(), nearby.end(), input) == nearby.end()) nearby.push_back(input);
      }
    }
    if (product == nullptr) return nullptr;
    take(product);
    std::sort(nearby.begin(), nearby.end(), [](const Node* a, const Node* b) { return a->id < b->id; });
    for (const Node* node : nearby) {
      const bool reads_scores =
          std::any_of(node->inputs.begin(), node->inputs.end(), [&](const Node* x) { return has(x); });
      if (reads_scores && (node->op == Op::elementwise || keeps_order(node))) take(node);
    }
    return has(scores) ? product : nullptr;
  }

  bool has(const Node* node) const { return std::find(members.begin(), members.end(), node) != members.end(); }

  const Node* take(const Node* node) {
    if (!has(node)) members.push_back(node);
    return node;
  }
};

}  // namespace

std::optional<Region> match_attention(const Node* product, const RegionContext& context) {
  const Node* weights = product->inputs[0];
  const Dim& value_size = product->shape.back();
  if (!is_native_float(product->dtype) || !value_size.is_constant() || value_size.constant() > kMaxValueSize)
    return std::nullopt;

  Matcher match;
  const Node* used = match.skip_casts_and_reshapes(weights);
  const Node* guarded = match.with_last_column(used);
  const Node* softmax = match.without_empty_row_guard(guarded);
  if (softmax == guarded) softmax = match.without_nan_guard(guarded);
  const Node* exponentials = match.against_own_row(softmax, Fn::div, Reduction::sum);
  if (exponentials != nullptr) exponentials = match.call(exponentials, Fn::exp);
  if (exponentials == nullptr) return std::nullopt;
  const Node* scores = match.against_own_row(exponentials->inputs[0], Fn::sub, Reduction::max);
  const Node* sink = nullptr;
  if (scores != nullptr && guarded != used) {
    const Node* both = softmax == guarded ? match.with_sinks(scores) : nullptr;
    if (both == nullptr || !is_equal(both->dim(-2), weights->dim(-2))) return std::nullopt;
    scores = both->inputs[0];
    sink = both->inputs[1];
  }
  const Node* query_key = scores != nullptr ? match.find_product(scores, context) : nullptr;
  if (query_key == nullptr || !is_native_float(query_key->dtype) || !query_key->inputs[0]->shape.back().is_constant())
    return std::nullopt;

  const auto same_dim = [](const Node* a, const Node* b, int axis) { return is_equal(a->dim(axis), b->dim(axis)); };
  if (!same_dim(scores, weights, -1) || !same_dim(query_key, weights, -1) || !same_dim(query_key, weights, -2))
    return std::nullopt;
  if (match.has(product->inputs[1]) || match.has(sink)) return std::nullopt;
  for (const Node* member : match.members) {
    const Nodes& users = context.uses.users(member);
    const bool is_private =
        std::all_of(users.begin(), users.end(), [&](const Node* user) { return user == product || match.has(user); });
    if (!is_private || context.uses.is_root(member) || context.claimed[member->id]) return std::nullopt;
  }
  match.take(product);
  if (!context.fits(match.members, product)) return std::nullopt;
  return Region{{.kind = Group::Kind::attention,
                 .root = product,
                 .anchor = product,
                 .attention = {query_key, scores, softmax != guarded, sink}},
                std::move(match.members)};
}

}  // namespace weft::passes
