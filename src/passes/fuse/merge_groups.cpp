#include "passes/fuse/merge_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "passes/layout/caches.h"
#include "passes/layout/segments.h"
#include "passes/trace.h"

namespace weft::passes {
namespace {

using Output = Group::Output::Kind;

constexpr int64_t kFewRows = 4;
constexpr int64_t kManyKeys = 128;
// The query is kept in workgroup memory.
constexpr int64_t kLongestKey = 1024;

bool is_packed_product(const Group& group) {
  if (group.kind != Group::Kind::product || group.anchor->op != Op::matmul || group.prologue.operand != nullptr)
    return false;
  const Node& product = *group.anchor;
  const Node& weights = *product.inputs[1];
  const Dim rows = picked_matrices(weights) != nullptr ? product.dim(-2) : product.size() / product.shape.back();
  return packed_columns(weights) != nullptr && has_few_rows(product, rows);
}

class Merger {
 public:
  Merger(Groups& groups, const Nodes& roots, const Limits& limits) : groups_(groups), uses_(roots), limits_(limits) {
    for (Group& group : groups) writers_[group.root] = &group;
    const std::vector<Nodes> operands = operands_of(groups, limits);
    for (size_t i = 0; i < groups.size(); ++i) {
      const Group& group = groups[i];
      Operands& own = operands_[&group] = {operands[i].begin(), operands[i].end()};
      // A cache's earlier entries lie in its own buffer.
      const Node* past = group.root_is_cache() && extends_input(*group.root) ? group.root->inputs[0] : nullptr;
      if (past != nullptr && uses_.only_user(past) != nullptr) own.erase(past);
      for (const Node* operand : own) readers_[operand].insert(&group);
    }
  }

  void run() {
    for (Group& group : groups_) {
      if (writers_.contains(group.root) && is_packed_product(group)) absorb_product(group);
    }
    for (Group& group : groups_) {
      if (!writers_.contains(group.root)) continue;
      if (is_packed_product(group)) absorb_norm(group);
      if (has_lone_query(group)) absorb_attention_operands(group);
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
    return !uses_.is_root(node) || writer->second->root_is_cache() ? writer->second : nullptr;
  }

  // Moves the writer's work into the reader, if the bindings suffice.
  bool absorb(const Group& writer, Group& reader) {
    Operands joined = operands_[&reader];
    if (!writer.root_is_cache()) joined.erase(writer.root);
    joined.insert(operands_[&writer].begin(), operands_[&writer].end());
    if (chunks_.bindings(reader.root, {joined.begin(), joined.end()}, limits_) > limits_.max_storage_buffers)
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

  void absorb_product(Group& group) {
    Nodes candidates(operands_[&group].begin(), operands_[&group].end());
    std::ranges::sort(candidates, {}, &Node::id);
    for (const Node* operand : candidates) {
      const Group* other = private_writer(operand);
      if (other == nullptr || other->root_is_cache() || other->second_anchor != nullptr || !is_packed_product(*other))
        continue;
      const bool is_alike = other->anchor->inputs[0] == group.anchor->inputs[0] &&
                            other->anchor->shape == group.anchor->shape && other->path.empty() && group.path.empty();
      if (!is_alike || !flows_in_place(operand, group.root) || !absorb(*other, group)) continue;
      group.second_anchor = other->anchor;
      return;
    }
  }

  void absorb_norm(Group& group) {
    const Node* left = group.anchor->inputs[0];
    const Trace found = trace_to_storage(left);
    const Group* norm = private_writer(found.source);
    if (norm == nullptr || norm->kind != Group::Kind::rows || norm->root_is_cache()) return;
    if (norm->root_is_row || !norm->path.empty() || norm->anchor->reduced_axes() != Axes{norm->root->rank() - 1})
      return;
    if (found.index.back() != any_index(left->shape).back() || norm->root->shape.back() != left->shape.back()) return;
    // The reductions are for the left operand's row, so nothing else in the kernel may read the norm.
    if (!leads_only_to(found.source, left)) return;
    const auto is_product = [&](const Node* user) { return user == group.anchor || user == group.second_anchor; };
    if (!std::ranges::all_of(uses_.users(left), is_product) || !absorb(*norm, group)) return;
    group.prologue = {norm->prologue.reductions, norm->root};
  }

  void absorb_cache(Group& group, const Node* operand, int key_axis) {
    const Trace found = trace_to_storage(operand);
    const Group* cache = private_writer(found.source);
    if (cache == nullptr || !cache->root_is_cache() || !extends_input(*cache->root) || !found.shows_all) return;
    // The workgroups that take the last key write it, so no other part of the kernel may read the cache.
    if (!leads_only_to(found.source, operand) || uses_.users(operand).size() != 1) return;
    const Index index = any_index(operand->shape);
    const bool keeps_entries = found.index.end()[-2] == index.end()[key_axis] &&
                               found.index.back() == index.end()[-3 - key_axis] && cache->root->inputs[1]->dim(-2) == 1;
    if (keeps_entries && absorb(*cache, group)) group.outputs.push_back({Output::cache, cache->root});
  }

  void absorb_attention_operands(Group& group) {
    absorb_cache(group, group.attention.query_key->inputs[1], -1);
    absorb_cache(group, group.anchor->inputs[1], -2);
    const Group* query = private_writer(trace_to_storage(group.attention.query_key->inputs[0]).source);
    if (query != nullptr && query->kind == Group::Kind::map && !query->root_is_cache()) absorb(*query, group);
  }

  Groups& groups_;
  Uses uses_;
  ChunkPlaces chunks_{uses_.nodes()};
  Limits limits_;
  std::map<const Node*, const Group*> writers_;
  std::map<const Group*, Operands> operands_;
  std::map<const Node*, std::set<const Group*>> readers_;
};

void add_cache_outputs(Groups& groups, const Nodes& caches) {
  NodeSet with_gaps(caches.begin(), caches.end());
  // These kernels take a tensor as one run of memory.
  for (const Group& group : groups) {
    if (group.kind == Group::Kind::primitive) with_gaps.erase(group.root);
    if (group.root->op == Op::extremes) with_gaps.erase(source_of_extremes(group.root));
  }
  for (Group& group : groups) {
    if (with_gaps.contains(group.root)) group.outputs.push_back({Output::cache, group.root});
  }
}

void add_extremes_outputs(Groups& groups, const Nodes& roots, const Limits& limits) {
  NodeSet wanted;
  for (const Group& group : groups) {
    if (group.root->op == Op::extremes) wanted.insert(source_of_extremes(group.root));
  }
  if (wanted.empty() || !has_spare_memory(limits)) return;
  const ChunkPlaces chunks(reachable(roots));
  const std::vector<Nodes> operands = operands_of(groups, limits);
  for (size_t i = 0; Group& group : groups) {
    const bool has_room = chunks.bindings(group.root, operands[i++], limits) < limits.max_storage_buffers;
    // A primitive may write an element more than once.
    if (has_room && group.kind != Group::Kind::primitive && wanted.contains(group.root))
      group.outputs.push_back({Output::extremes, group.root});
  }
}

}  // namespace

const Node* source_of_extremes(const Node* extremes) {
  const Node* x = extremes->inputs[0];
  while (is_rearrangement(*x)) x = x->inputs[0];
  return x;
}

bool has_few_rows(const Node& matmul, const Dim& rows) {
  const Dim& depth = matmul.inputs[0]->shape.back();
  return depth.is_constant() && depth.constant() % kDotRun == 0 && is_at_most(rows, kFewRows);
}

bool has_lone_query(const Group& group) {
  if (group.kind != Group::Kind::attention || group.attention.query_key->dim(-2) != 1) return false;
  const Dim& keys = group.attention.query_key->shape.back();
  return (!keys.is_constant() || keys.constant() >= kManyKeys) &&
         group.attention.query_key->inputs[0]->shape.back().constant() <= kLongestKey;
}

Groups merge_groups(Groups groups, const Nodes& roots, const Target& target, const FuseOptions& options) {
  add_cache_outputs(groups, options.caches);
  const auto is_chunk = [](const Group& group) { return group.root->op == Op::chunk; };
  const auto is_decoding = [](const Group& group) { return is_packed_product(group) || has_lone_query(group); };
  if (options.enabled && options.merges && std::ranges::none_of(groups, is_chunk) &&
      std::ranges::any_of(groups, is_decoding))
    Merger(groups, roots, target.limits).run();
  add_extremes_outputs(groups, roots, target.limits);
  return groups;
}

}  // namespace weft::passes
