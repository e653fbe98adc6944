#include "passes/fuse/interpolations.h"

#include <algorithm>

#include "passes/fuse/inlining_costs.h"
#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

// Bounds on the formula behind an inner node: its steps, counted once for each use, and the tensors that it reads.
constexpr int kMaxArithmeticSteps = 128, kMaxTermSteps = 2048;
constexpr size_t kMaxArithmeticSources = 2, kMaxTermSources = 3;

bool is_formula(const Node& node) {
  return (node.op == Op::elementwise && !is_emulated(node)) || is_view(node) || node.op == Op::concat;
}

class Finder {
 public:
  Finder(const Uses& uses, const std::vector<bool>& claimed, const Limits& limits)
      : uses_(uses), claimed_(claimed), limits_(limits) {}

  Interpolations run() {
    find_samples();
    if (sampled_.empty()) return {};
    for (auto node = uses_.nodes().rbegin(); node != uses_.nodes().rend(); ++node) {
      if (claimed_[(*node)->id] || uses_.is_root(*node)) continue;
      if (is_term(**node)) {
        terms_.insert(*node);
      } else if (is_arithmetic(**node)) {
        arithmetic_.insert(*node);
      }
    }
    for (const Node* node : uses_.nodes()) {
      if (terms_.contains(node)) admit(*node, kMaxTermSteps, kMaxTermSources);
      if (arithmetic_.contains(node)) admit(*node, kMaxArithmeticSteps, kMaxArithmeticSources);
      if (!formulas_.contains(node)) fit_bindings(*node);
    }
    return std::move(interpolations_);
  }

 private:
  struct Formula {
    int steps = 0;
    NodeSet sources;
  };

  // Gathers from activations, and what follows from them element by element.
  void find_samples() {
    std::vector<bool> varies(uses_.id_count());
    for (const Node* node : uses_.nodes()) {
      varies[node->id] =
          node->op == Op::input || std::ranges::any_of(node->inputs, [&](const Node* x) { return varies[x->id]; });
      if (claimed_[node->id]) continue;
      const bool samples = node->op == Op::gather && varies[node->inputs[0]->id] && is_native_float(node->dtype);
      const auto follows = [&](const NodeSet& set) {
        return is_formula(*node) && !spreads(*node) &&
               std::ranges::any_of(node->inputs, [&](const Node* x) { return set.contains(x); });
      };
      if (samples || follows(sampled_)) sampled_.insert(node);
      if (samples ? node->size().hint() >= 2 * node->inputs[0]->size().hint() : follows(interpolations_.enlarged))
        interpolations_.enlarged.insert(node);
    }
  }

  bool is_term(const Node& node) const {
    const Node* user = sampled_.contains(&node) ? uses_.only_user(&node) : nullptr;
    if (user == nullptr || !sampled_.contains(user)) return false;
    return is_view(*user) || is_widening_cast(user) ? terms_.contains(user) : user->op == Op::elementwise;
  }

  bool is_arithmetic(const Node& node) const {
    if (!is_formula(node) || sampled_.contains(&node)) return false;
    return std::ranges::all_of(uses_.users(&node), [&](const Node* user) {
      if (arithmetic_.contains(user)) return true;
      if (!sampled_.contains(user)) return false;
      return user->op == Op::gather ? user->inputs[0] != &node : user->op == Op::elementwise && spreads(node);
    });
  }

  const Node* behind_views(const Node* x) const {
    while (!formulas_.contains(x) && !claimed_[x->id] && !uses_.is_root(x) &&
           (is_view(*x) || (x->op == Op::pad && uniform_value(x->inputs[1]))))
      x = x->inputs[0];
    return x;
  }

  Formula formula_of(const Node& node) const {
    Formula formula{is_view(node) ? 0 : 1, {}};
    for (const Node* viewed : node.inputs) {
      const Node* input = behind_views(viewed);
      if (const auto inner = formulas_.find(input); inner != formulas_.end()) {
        formula.steps += inner->second.steps;
        formula.sources.insert(inner->second.sources.begin(), inner->second.sources.end());
      } else if (!input->inputs.empty() || (is_stored_leaf(*input) && !can_be_pooled(*input, limits_))) {
        formula.sources.insert(input);
      }
    }
    return formula;
  }

  // A gather along many axes may lack the bindings for the sources of all its coordinates. Then those are not inner.
  void fit_bindings(const Node& node) {
    constexpr size_t kResultAndConstants = 2;
    if (formula_of(node).sources.size() + kResultAndConstants <= limits_.max_storage_buffers) return;
    for (const Node* input : node.inputs) {
      for (const Node* x = behind_views(input); formulas_.erase(x) > 0; x = behind_views(x)) {
        interpolations_.inner.erase(x);
      }
    }
  }

  void admit(const Node& node, int max_steps, size_t max_sources) {
    Formula formula = formula_of(node);
    const auto takes_one_binding = [&](const Node* x) {
      return x->size().hint() <= elements_per_segment(x->dtype, limits_);
    };
    if (formula.steps > max_steps || formula.sources.size() > max_sources ||
        !std::ranges::all_of(formula.sources, takes_one_binding))
      return;
    interpolations_.inner.insert(&node);
    formulas_.emplace(&node, std::move(formula));
  }

  const Uses& uses_;
  const std::vector<bool>& claimed_;
  const Limits& limits_;
  NodeSet sampled_, terms_, arithmetic_;
  std::unordered_map<const Node*, Formula> formulas_;
  Interpolations interpolations_;
};

}  // namespace

Interpolations find_interpolations(const Uses& uses, const std::vector<bool>& claimed, const Limits& limits) {
  return Finder(uses, claimed, limits).run();
}

}  // namespace weft::passes
