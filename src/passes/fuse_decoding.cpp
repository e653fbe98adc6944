#include "passes/fuse_decoding.h"

#include <algorithm>
#include <map>
#include <set>

#include "passes/caches.h"
#include "passes/storage.h"
#include "passes/trace.h"

namespace weft::passes {
namespace {

constexpr int64_t kFewRows = 4;
constexpr int64_t kManyKeys = 128;
// The query is kept in workgroup memory.
constexpr int64_t kLongestKey = 1024;

bool is_packed_product(const Group& group) {
  if (group.kind != Group::Kind::matmul || group.stages_left) return false;
  const Node& product = *group.anchor;
  return packed_columns(*product.inputs[1]) != nullptr && has_few_rows(product, product.size() / product.shape.back());
}

class Joiner {
 public:
  Joiner(std::vector<Group>& groups, const Nodes& roots, const Limits& limits)
      : groups_(groups), uses_(roots), limits_(limits) {
    for (Group& group : groups) writers_[group.root] = &group;
    const std::vector<Nodes> operands = operands_of(groups, limits);
    for (size_t i = 0; i < groups.size(); ++i) {
      const Group& group = groups[i];
      Operands& own = operands_[&group] = {operands[i].begin(), operands[i].end()};
      // A cache's earlier entries lie in its own buffer.
      const Node* past = group.stores_cache && extends_input(*group.root) ? group.root->inputs[0] : nullptr;
      if (past != nullptr && uses_.only_user(past) != nullptr) own.erase(past);
      for (const Node* operand : own) readers_[operand].insert(&group);
    }
  }

  void run() {
    for (Group& group : groups_) {
      if (writers_.contains(group.root) && is_packed_product(group)) join_twin(group);
    }
    for (Group& group : groups_) {
      if (!writers_.contains(group.root)) continue;
      if (is_packed_product(group)) join_norm(group);
      if (has_lone_query(group)) join_attention_operands(group);
    }
    std::erase_if(groups_, [&](const Group& group) { return !writers_.contains(group.root); });
  }

 private:
  using Operands = std::set<const Node*>;

  Trace trace_to_storage(const Node* operand) const {
    return trace(operand, any_index(operand->shape), [&](const Node* node) { return writers_.contains(node); });
  }

  // The group that stores the node, if only one kernel reads it.
  const Group* private_writer(const Node* node) {
    const auto writer = writers_.find(node);
    if (writer == writers_.end() || readers_[node].size() != 1) return nullptr;
    return !uses_.is_root(node) || writer->second->stores_cache ? writer->second : nullptr;
  }

  // Moves the writer's work into the reader, if the bindings suffice.
  bool join(const Group& writer, Group& reader) {
    Operands joined = operands_[&reader];
    if (!writer.stores_cache) joined.erase(writer.root);
    joined.insert(operands_[&writer].begin(), operands_[&writer].end());
    if (parts_.bindings(reader.root, {joined.begin(), joined.end()}, limits_) > limits_.max_storage_buffers)
      return false;
    for (const Node* operand : operands_[&writer]) {
      readers_[operand].erase(&writer);
      readers_[operand].insert(&reader);
    }
    operands_[&reader] = std::move(joined);
    writers_.erase(writer.root);
    return true;
  }

  bool leads_only_to(const Node* node, const Node* end) const {
    while (node != end && uses_.users(node).size() == 1) node = uses_.users(node)[0];
    return node == end;
  }

  // Whether each element of `node` leads only to the element at the same place in `root`.
  bool flows_in_place(const Node* node, const Node* root) const {
    Nodes found = {node};
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] == root) continue;
      for (const Node* user : uses_.users(found[i])) {
        if (user->op != Op::elementwise || user->id > root->id) return false;
        if (std::ranges::count(found, user) == 0) found.push_back(user);
      }
    }
    return true;
  }

  void join_twin(Group& group) {
    Nodes candidates(operands_[&group].begin(), operands_[&group].end());
    std::ranges::sort(candidates, {}, &Node::id);
    for (const Node* operand : candidates) {
      const Group* other = private_writer(operand);
      if (other == nullptr || other->stores_cache || other->twin != nullptr || !is_packed_product(*other)) continue;
      const bool is_alike = other->anchor->inputs[0] == group.anchor->inputs[0] &&
                            other->anchor->shape == group.anchor->shape && other->path.empty() && group.path.empty();
      if (!is_alike || !flows_in_place(operand, group.root) || !join(*other, group)) continue;
      group.twin = other->anchor;
      return;
    }
  }

  void join_norm(Group& group) {
    const Node* left = group.anchor->inputs[0];
    const Trace found = trace_to_storage(left);
    const Group* norm = private_writer(found.source);
    if (norm == nullptr || norm->kind != Group::Kind::rows || norm->stores_cache) return;
    if (norm->root_is_row || !norm->path.empty() || norm->anchor->axes != Axes{norm->root->rank() - 1}) return;
    if (found.index.back() != any_index(left->shape).back() || norm->root->shape.back() != left->shape.back()) return;
    // The reductions are for the left operand's row, so nothing else in the kernel may read the norm.
    if (!leads_only_to(found.source, left)) return;
    const auto is_product = [&](const Node* user) { return user == group.anchor || user == group.twin; };
    if (!std::ranges::all_of(uses_.users(left), is_product) || !join(*norm, group)) return;
    group.norm = norm->root;
    group.reductions = norm->reductions;
  }

  void join_cache(Group& group, const Node* operand, int key_axis) {
    const Trace found = trace_to_storage(operand);
    const Group* cache = private_writer(found.source);
    if (cache == nullptr || !cache->stores_cache || !extends_input(*cache->root) || !found.shows_all) return;
    // The workgroups that take the last key write it, so no other part of the kernel may read the cache.
    if (!leads_only_to(found.source, operand) || uses_.users(operand).size() != 1) return;
    const Index index = any_index(operand->shape);
    const bool keeps_entries = found.index.end()[-2] == index.end()[key_axis] &&
                               found.index.back() == index.end()[-3 - key_axis] &&
                               Value(cache->root->inputs[1]).dim(-2) == 1;
    if (keeps_entries && join(*cache, group)) group.extended_caches.push_back(cache->root);
  }

  void join_attention_operands(Group& group) {
    join_cache(group, group.query_key->inputs[1], -1);
    join_cache(group, group.anchor->inputs[1], -2);
    const Group* query = private_writer(trace_to_storage(group.query_key->inputs[0]).source);
    if (query != nullptr && query->kind == Group::Kind::map && !query->stores_cache) join(*query, group);
  }

  std::vector<Group>& groups_;
  Uses uses_;
  Parts parts_{uses_.nodes()};
  Limits limits_;
  std::map<const Node*, const Group*> writers_;
  std::map<const Group*, Operands> operands_;
  std::map<const Node*, std::set<const Group*>> readers_;
};

}  // namespace

bool has_few_rows(const Node& matmul, const Dim& rows) {
  const Dim& depth = matmul.inputs[0]->shape.back();
  return depth.is_constant() && depth.constant() % kDotRun == 0 && is_at_most(rows, kFewRows);
}

bool has_lone_query(const Group& group) {
  if (group.kind != Group::Kind::attention || Value(group.query_key).dim(-2) != 1) return false;
  const Dim& keys = group.query_key->shape.back();
  return (!keys.is_constant() || keys.constant() >= kManyKeys) &&
         group.query_key->inputs[0]->shape.back().constant() <= kLongestKey;
}

std::vector<Group> fuse_decoding(std::vector<Group> groups, const Nodes& roots, const Nodes& caches,
                                 const Limits& limits, bool enabled) {
  std::set<const Node*> with_gaps(caches.begin(), caches.end());
  // These kernels take a tensor as one run of memory.
  for (const Group& group : groups) {
    if (group.kind == Group::Kind::primitive) with_gaps.erase(group.root);
    for (const Node* x = group.root; x->op == Op::extremes || (x != group.root && is_view(*x)); x = x->inputs[0])
      with_gaps.erase(x->inputs[0]);
  }
  for (Group& group : groups) group.stores_cache = with_gaps.contains(group.root);
  const auto is_decoding = [](const Group& group) { return is_packed_product(group) || has_lone_query(group); };
  if (enabled && std::ranges::any_of(groups, is_decoding)) Joiner(groups, roots, limits).run();
  return groups;
}

}  // namespace weft::passes
