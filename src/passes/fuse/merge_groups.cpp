#include "passes/fuse/merge_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/linear_attention.h"
#include "passes/fuse/join_small_groups.h"
#include "passes/layout/caches.h"
#include "passes/layout/segments.h"
#include "passes/trace.h"

namespace weft::passes {
namespace {

using Output = Group::Output::Kind;

constexpr int64_t kFewRows = 4, kBearableRows = 256;
constexpr int64_t kManyKeys = 128;
// The query is kept in workgroup memory.
constexpr int64_t kLongestKey = 1024;
// Even if every invocation has to sum a row this short for itself, that takes about as long as a dispatch.
constexpr int64_t kLongestInlinedRow = 256;
// A result this narrow, such as a router's, is so little work that its weights may have any layout.
constexpr int64_t kFewColumns = 256;

bool is_bare_matmul(const Group& group) {
  return group.kind == Group::Kind::product && group.anchor->op == Op::matmul && group.prologue.operand == nullptr;
}

bool is_narrow_product(const Group& group) {
  if (!is_bare_matmul(group)) return false;
  const Dim& columns = group.anchor->shape.back();
  return columns.is_constant() && columns.constant() <= kFewColumns &&
         has_few_rows(*group.anchor, group.anchor->size() / columns);
}

bool is_packed_product(const Group& group) {
  if (!is_bare_matmul(group)) return false;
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
      Group& group = groups[i];
      Operands& own = operands_[&group] = {operands[i].begin(), operands[i].end()};
      // A cache's earlier entries lie in its own buffer.
      const Node* past = group.root_is_cache() ? extension_of(*group.root).past : nullptr;
      if (past != nullptr && leads_only_to(past, group.root)) own.erase(past);
      for (const Node* operand : own) readers_[operand].insert(&group);
    }
  }

  void run() {
    for (Group& group : groups_) {
      if (writers_.contains(group.root) && is_packed_product(group)) absorb_product(group);
      if (group.root->op == Op::linear_attention) absorb_state(group);
    }
    for (Group& group : groups_) {
      if (!writers_.contains(group.root)) continue;
      if (is_packed_product(group)) absorb_norm(group);
      if (has_lone_query(group)) absorb_attention_operands(group);
      if (has_lone_token(group)) absorb_short_rows(group, group.root);
    }
    std::erase_if(groups_, [&](const Group& group) { return !writers_.contains(group.root); });
  }

 private:
  using Operands = std::set<const Node*>;

  Trace trace_to_storage(const Node* operand) const {
    return trace(operand, any_index(operand->shape), [&](const Node* node) { return writers_.contains(node); });
  }

  // The group that stores the node, if only one kernel reads it.
  Group* private_writer(const Node* node) {
    const auto writer = writers_.find(node);
    if (writer == writers_.end() || readers_[node].size() != 1) return nullptr;
    return !uses_.is_root(node) || writer->second->root_is_cache() ? writer->second : nullptr;
  }

  // What the reader would bind if it did the writer's work, unless that is too much.
  std::optional<Operands> joined(const Group& writer, const Group& reader, bool stays_stored = false) {
    Operands operands = operands_[&reader];
    operands.insert(operands_[&writer].begin(), operands_[&writer].end());
    operands.erase(writer.root);
    if (stays_stored) operands.insert(writer.root);
    if (chunks_.bindings(reader.root, {operands.begin(), operands.end()}, limits_) > limits_.max_storage_buffers)
      return std::nullopt;
    return operands;
  }

  // Moves the writer's work into the reader, if the bindings suffice.
  bool absorb(Group& writer, Group& reader, bool stays_stored = false) {
    std::optional<Operands> operands = joined(writer, reader, stays_stored);
    if (!operands) return false;
    for (const Node* operand : operands_[&writer]) {
      readers_[operand].erase(&writer);
      readers_[operand].insert(&reader);
    }
    operands_[&reader] = std::move(*operands);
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
      Group* other = private_writer(operand);
      if (other == nullptr || other->root_is_cache() || other->second_anchor != nullptr || !is_packed_product(*other))
        continue;
      const bool is_alike = other->anchor->inputs[0] == group.anchor->inputs[0] &&
                            other->anchor->shape == group.anchor->shape && other->path.empty() && group.path.empty();
      if (!is_alike || !flows_in_place(operand, group.root) || !absorb(*other, group)) continue;
      group.second_anchor = other->anchor;
      return;
    }
  }

  // Adds the nodes from a product's left operand back to the norm, if each of its rows is one of the norm's.
  bool reads_rows_of(const Group& product, const Node* norm, NodeSet& between) const {
    const Node* left = product.anchor->inputs[0];
    const Index index = any_index(left->shape);
    const Trace found = trace(left, index, [&](const Node* node) {
      between.insert(node);
      return writers_.contains(node);
    });
    return found.source == norm && found.index.back() == index.back() && norm->shape.back() == left->shape.back();
  }

  void absorb_norm(const Group& group) {
    const Node* root = trace_to_storage(group.anchor->inputs[0]).source;
    if (!writers_.contains(root) || uses_.is_root(root)) return;
    Group& norm = *writers_[root];
    if (norm.kind != Group::Kind::rows || norm.root_is_row || !norm.path.empty() ||
        norm.anchor->reduced_axes() != Axes{root->rank() - 1})
      return;
    const std::set<Group*> readers = readers_[root];
    NodeSet between, products;
    for (const Group* reader : readers) {
      const bool has_prologues = is_packed_product(*reader) || is_narrow_product(*reader);
      if (!has_prologues || !reads_rows_of(*reader, root, between) || !joined(norm, *reader)) return;
      products.insert({reader->anchor, reader->second_anchor});
    }
    // The reductions are for the left operand's row, so nothing else in the kernels may read the norm.
    for (const Node* node : between) {
      for (const Node* user : uses_.users(node)) {
        if (products.contains(user) ? user->inputs[1] == node : !between.contains(user)) return;
      }
    }
    for (Group* reader : readers) {
      absorb(norm, *reader);
      reader->prologue = {norm.prologue.reductions, root};
    }
  }

  void absorb_cache(Group& group, const Node* operand, int key_axis) {
    const Trace found = trace_to_storage(operand);
    Group* cache = private_writer(found.source);
    if (cache == nullptr || !cache->root_is_cache() || !found.shows_all) return;
    const auto [past, fresh, splice] = extension_of(*cache->root);
    if (past == nullptr || splice) return;
    // The workgroups that take the last key write it, so no other part of the kernel may read the cache.
    if (!leads_only_to(found.source, operand) || uses_.users(operand).size() != 1) return;
    const Index index = any_index(operand->shape);
    const bool keeps_entries = found.index.end()[-2] == index.end()[key_axis] &&
                               found.index.back() == index.end()[-3 - key_axis] && fresh->dim(-2) == 1;
    if (keeps_entries && absorb(*cache, group, true)) group.outputs.push_back({Output::cache, cache->root});
  }

  void absorb_attention_operands(Group& group) {
    absorb_cache(group, group.attention.query_key->inputs[1], -1);
    absorb_cache(group, group.anchor->inputs[1], -2);
    const Node* queries = group.attention.query_key->inputs[0];
    Group* query = private_writer(trace_to_storage(queries).source);
    if (query != nullptr && query->kind == Group::Kind::map && !query->root_is_cache()) absorb(*query, group);
    absorb_short_rows(group, queries);
    for (const Group::Output& output : group.outputs) {
      if (output.node != group.root) absorb_short_rows(group, output.node);
    }
  }

  // Has the kernel compute the short norms that `operand` is made from wherever it needs one of their elements.
  void absorb_short_rows(Group& group, const Node* operand) {
    Nodes found = {operand};
    for (size_t i = 0; i < found.size(); ++i) {
      const Node* node = found[i];
      if (node == group.root || !writers_.contains(node)) {
        std::ranges::copy_if(node->inputs, std::back_inserter(found),
                             [&](const Node* input) { return std::ranges::count(found, input) == 0; });
        continue;
      }
      Group* rows = private_writer(node);
      if (rows == nullptr || rows->kind != Group::Kind::rows || rows->root_is_cache()) continue;
      const Dim length = rows->anchor->inputs[0]->size() / rows->anchor->size();
      if (rows->prologue.reductions.size() == 1 && length.is_constant() && length.constant() <= kLongestInlinedRow)
        absorb(*rows, group);
    }
  }

  // The state is stored later than it would have been, so nothing else in the stage may read it.
  void absorb_state(Group& group) {
    const Nodes& inputs = group.root->inputs;
    for (const Node* state : uses_.users(inputs[kLinearKey])) {
      if (state->op != Op::linear_state || !writers_.contains(state) || !uses_.users(state).empty() ||
          state->attributes != group.root->attributes ||
          !std::equal(inputs.begin(), inputs.end() - 1, state->inputs.begin()))
        continue;
      if (!absorb(*writers_[state], group, true)) continue;
      group.outputs.push_back({Output::dense, state});
      return;
    }
  }

  Groups& groups_;
  Uses uses_;
  ChunkPlaces chunks_{uses_.nodes()};
  Limits limits_;
  std::map<const Node*, Group*> writers_;
  std::map<const Group*, Operands> operands_;
  std::map<const Node*, std::set<Group*>> readers_;
};

void add_cache_outputs(Groups& groups, const Nodes& caches) {
  const NodeSet with_gaps(caches.begin(), caches.end());
  for (Group& group : groups) {
    if (with_gaps.contains(group.root)) group.outputs.push_back({Output::cache, group.root});
  }
}

void add_extremes_outputs(Groups& groups, const Nodes& roots, const Limits& limits) {
  NodeSet wanted;
  for (const Group& group : groups) {
    if (group.root->op == Op::extremes) wanted.insert(source_of_extremes(group.root));
  }
  if (wanted.empty()) return;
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
  return depth.is_constant() && depth.constant() % kDotRun == 0 &&
         specializes_for_at_most(rows, kFewRows, kBearableRows);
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
  const auto is_decoding = [](const Group& group) {
    return is_packed_product(group) || has_lone_query(group) || is_linear_recurrence(*group.root);
  };
  if (options.enabled && options.merges && std::ranges::none_of(groups, is_chunk) &&
      std::ranges::any_of(groups, is_decoding)) {
    Merger(groups, roots, target.limits).run();
    groups = join_small_groups(std::move(groups), roots, target.limits);
  }
  add_extremes_outputs(groups, roots, target.limits);
  return groups;
}

}  // namespace weft::passes
