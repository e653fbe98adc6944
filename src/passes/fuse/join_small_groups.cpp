#include "passes/fuse/join_small_groups.h"

#include <unordered_map>

#include "passes/fuse/inlining_costs.h"
#include "passes/fuse/range_scalars.h"
#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

constexpr int64_t kMostPartElements = 2 * kSequenceThreads, kMostUpdates = 64;
// Larger maps keep the order of axes that suits each, and share shaders with others.
constexpr int64_t kMostSiblingElements = 1 << 16;
// These bound the size of a shader.
constexpr size_t kMostParts = 12, kMostSiblings = 4;
// WebGPU's default, less the padding of each array.
constexpr int64_t kMostSequenceBytes = 15 << 10;

bool has_at_most(const Node* node, int64_t elements) {
  return node->size().is_constant() && node->size().constant() > 0 && node->size().constant() <= elements;
}

bool is_part(const Group& group) {
  if (!group.outputs.empty() || !has_at_most(group.root, kMostPartElements) || is_emulated(*group.root)) return false;
  if (group.kind == Group::Kind::rows)
    return has_at_most(group.anchor->inputs[0], kMostPartElements) && has_at_most(group.anchor, kSequenceThreads);
  return group.kind == Group::Kind::map || group.root->op == Op::sort ||
         (group.root->op == Op::scatter && has_at_most(group.root->inputs[1], kMostUpdates));
}

// What kernels/primitives/sequence.cpp takes of workgroup memory.
int64_t bytes_of_part(const Group& part) {
  const auto bytes = [](const Node* node, int64_t more = 0) {
    return (node->size().constant() + more) * (bit_width(node->dtype) == 64 ? 8 : 4);
  };
  int64_t total = bytes(part.root) + (part.root->op == Op::sort ? bytes(part.root->inputs[0]) : 0);
  for (const Node* reduction : part.prologue.reductions) total += bytes(reduction, kSequenceThreads);
  return total;
}

bool is_sibling(const Group& group) {
  return group.kind == Group::Kind::map && group.outputs.empty() && has_at_most(group.root, kMostSiblingElements) &&
         !is_emulated(*group.root);
}

bool has_norm(const Group& group) { return group.kind == Group::Kind::product && !group.prologue.reductions.empty(); }

int64_t work_of(const Group& product) {
  return product.anchor->size().hint() * (product.second_anchor != nullptr ? 2 : 1);
}

// A later product moves up to the first of its norm, if nothing that it reads is written in between.
Groups join_products(Groups groups, const Limits& limits) {
  struct Family {
    size_t place;  // Among the joined groups.
    NodeSet bound;
  };
  const std::vector<Nodes> operands = operands_of(groups, limits);
  const ChunkPlaces no_chunks({});
  std::unordered_map<const Node*, Family> families;  // By left operand.
  std::unordered_map<const Node*, size_t> places;
  Groups joined;
  const auto join = [&](Family& family, size_t i) {
    const auto is_late = [&](const Node* x) { return places.contains(x) && places[x] >= family.place; };
    Group &whole = joined[family.place], &group = groups[i];
    NodeSet bound = family.bound;
    bound.insert(operands[i].begin(), operands[i].end());
    if (whole.parts.size() + 1 == kMostSiblings || std::ranges::any_of(operands[i], is_late) ||
        no_chunks.bindings(group.root, {bound.begin(), bound.end()}, limits) > limits.max_storage_buffers)
      return false;
    family.bound = std::move(bound);
    family.bound.insert(group.root);
    places[group.root] = family.place;
    if (work_of(group) > work_of(whole)) {
      std::swap(group, whole);
      std::swap(group.parts, whole.parts);
      std::swap(group.outputs, whole.outputs);
    }
    whole.outputs.push_back({Group::Output::Kind::dense, group.root});
    whole.parts.push_back(std::move(group));
    return true;
  };
  for (size_t i = 0; i < groups.size(); ++i) {
    if (has_norm(groups[i]) && groups[i].outputs.empty()) {
      const Node* left = groups[i].anchor->inputs[0];
      if (families.contains(left) && join(families[left], i)) continue;
      families[left] = {joined.size(), {operands[i].begin(), operands[i].end()}};
      families[left].bound.insert(groups[i].root);
    }
    for (const Node* result : groups[i].results()) places[result] = joined.size();
    joined.push_back(std::move(groups[i]));
  }
  return joined;
}

class Joiner {
 public:
  Joiner(Groups groups, const Nodes& roots, const Limits& limits)
      : groups_(std::move(groups)),
        operands_(operands_of(groups_, limits)),
        limits_(limits),
        range_scalars_(find_range_scalars(reachable(roots))) {
    for (size_t i = 0; i < groups_.size(); ++i) {
      for (const Node* operand : operands_[i]) last_readers_[operand] = i;
    }
    for (const Node* root : roots) last_readers_[root] = groups_.size();
  }

  Groups run() {
    Groups joined;
    for (size_t first = 0, end = 0; first < groups_.size(); first = end) {
      const size_t parts = sequence_end(first), siblings = siblings_end(first);
      end = std::max(parts, siblings);
      Group group = groups_[end - 1];
      if (parts > siblings) {
        group = {.kind = Group::Kind::sequence, .root = group.root};
        for (size_t i = first; i < end; ++i) group.parts.push_back(groups_[i]);
      }
      for (const Node* output : outputs(first, end)) group.outputs.push_back({Group::Output::Kind::dense, output});
      joined.push_back(std::move(group));
    }
    return joined;
  }

 private:
  // A kernel has its range scalars before it starts, so it cannot be the one to store them for itself.
  bool may_join(size_t i, bool (*is_suited)(const Group&)) const {
    return i < groups_.size() && is_suited(groups_[i]) && !range_scalars_.contains(groups_[i].root);
  }

  // The roots before the last that are needed after these groups.
  Nodes outputs(size_t first, size_t end) const {
    Nodes found;
    for (size_t i = first; i + 1 < end; ++i) {
      if (last_readers_.at(groups_[i].root) >= end) found.push_back(groups_[i].root);
    }
    return found;
  }

  bool has_bindings(size_t first, size_t end) const {
    NodeSet bound;
    for (size_t i = first; i < end; ++i) bound.insert(operands_[i].begin(), operands_[i].end());
    for (size_t i = first; i < end; ++i) bound.erase(groups_[i].root);
    Nodes all = outputs(first, end);
    all.insert(all.end(), bound.begin(), bound.end());
    return no_chunks_.bindings(groups_[end - 1].root, all, limits_) <= limits_.max_storage_buffers;
  }

  // A longer sequence may need fewer bindings, since more of its results stay inside it.
  size_t sequence_end(size_t first) const {
    size_t best = first + 1;
    int64_t bytes = 0;
    for (size_t i = first; i < first + kMostParts && may_join(i, is_part); ++i) {
      bytes += bytes_of_part(groups_[i]);
      if (bytes <= kMostSequenceBytes && has_bindings(first, i + 1)) best = i + 1;
    }
    return best;
  }

  size_t siblings_end(size_t first) const {
    NodeSet earlier;
    size_t end = first;
    while (end < first + kMostSiblings && may_join(end, is_sibling) &&
           std::ranges::none_of(
               operands_[end], [&](const Node* x) { return earlier.contains(x); }) &&
           has_bindings(first, end + 1))
      earlier.insert(groups_[end++].root);
    return std::max(end, first + 1);
  }

  Groups groups_;
  std::vector<Nodes> operands_;
  Limits limits_;
  NodeSet range_scalars_;
  ChunkPlaces no_chunks_{{}};
  std::unordered_map<const Node*, size_t> last_readers_;
};

}  // namespace

Groups join_small_groups(Groups groups, const Nodes& roots, const Limits& limits) {
  return Joiner(join_products(std::move(groups), limits), roots, limits).run();
}

}  // namespace weft::passes
