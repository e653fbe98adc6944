#include "passes/partition/chunk_planner.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

constexpr int64_t kChunkCounts[] = {2, 3, 4, 6, 8, 12, 16, 32, 64};
// Halos may make a kernel do this many times its work.
constexpr double kMaxRepetition = 3;

uint64_t bytes_of(const Crop::Need& need) {
  return static_cast<uint64_t>(static_cast<double>(hinted_bytes(*need.node)) * need.cut.fraction_of(*need.node));
}

// Longest first. Multiples of four keep vectors whole.
std::vector<int64_t> chunk_lengths(int64_t extent) {
  std::vector<int64_t> lengths;
  for (const int64_t count : kChunkCounts) {
    const int64_t even = divide_up(extent, count), length = even > 12 ? round_up(even, 4) : even;
    if (length < extent && (lengths.empty() || length < lengths.back())) lengths.push_back(length);
  }
  return lengths;
}

}  // namespace

ChunkPlanner::ChunkPlanner(const Nodes& results, Groups groups, const Target& target)
    : results_(results),
      uses_(results),
      groups_(std::move(groups)),
      layouts_(lay_out_roots(groups_, results, target.limits)),
      device_(target.model) {
  add_tensors(target.limits);
  alive_.resize(groups_.size());
  surviving_.resize(groups_.size());
  for (const Tensor& tensor : tensors_) {
    for (size_t step = tensor.first; step <= tensor.last && step < groups_.size(); ++step) {
      alive_[step] += tensor.bytes;
      surviving_[step] += step < tensor.last ? tensor.bytes : 0;
    }
  }
}

void ChunkPlanner::add_tensors(const Limits& limits) {
  for (const Group& group : groups_) {
    const size_t step = numbers_[group.root] = tensors_.size();
    tensors_.push_back({hinted_bytes(*group.root), step, uses_.is_root(group.root) ? groups_.size() : step});
  }
  for (const Nodes& operands : operands_of(groups_, limits)) {
    const size_t step = operands_.size();
    operands_.emplace_back();
    for (const Node* node : operands) {
      if (!numbers_.contains(node) && node->op == Op::view) node = partial_span(*node, limits)->tensor;
      if (node->op == Op::weight || node->op == Op::constant) continue;
      const auto [known, is_new] = numbers_.emplace(node, tensors_.size());
      if (is_new) tensors_.push_back({hinted_bytes(*node), 0, 0});
      tensors_[known->second].last = std::max(tensors_[known->second].last, step);
      operands_.back().push_back(known->second);
    }
  }
}

// A chunk from the middle, which has both halos. A stored tensor is cut only if nothing needs the whole of it.
Crop ChunkPlanner::sample(size_t first, size_t last, int axis, int64_t length) const {
  const Node* end = groups_[last].root;
  const int64_t chunks = divide_up(end->shape[axis].constant(), length), begin = (chunks - 1) / 2 * length;
  return {end, {axis, begin, begin + length}, [&](Crop::Need& need) {
            need.is_private =
                need.node == end || (need.users == uses_.users(need.node).size() && !uses_.is_root(need.node));
            const auto stored = numbers_.find(need.node);
            if (stored == numbers_.end()) return true;
            const double fraction = need.cut.fraction_of(*need.node);
            return need.is_private && stored->second >= first && fraction < 1 &&
                   fraction * static_cast<double>(chunks) <= kMaxRepetition;
          }};
}

// If the cut stops short of the heavy work in a group, that would be stored whole, be it attention's scores.
bool ChunkPlanner::survives_cutting(size_t group, const Crop& crop) const {
  const Node* root = groups_[group].root;
  return std::ranges::all_of(
      std::array{groups_[group].anchor, groups_[group].attention.query_key}, [&](const Node* heavy) {
        if (heavy == nullptr || (heavy->op == Op::reduce && hinted_bytes(*heavy) * 8 <= hinted_bytes(*root)))
          return true;
        const Crop::Need* need = crop.find(heavy);
        return need != nullptr && need->is_private;
      });
}

// Costs are in bytes of memory traffic.
double ChunkPlanner::work_of(const Group& group) const {
  const bool multiplies = group.anchor != nullptr && is_product(*group.anchor);
  const int64_t terms = multiplies ? group.anchor->size().hint() * depth_of(*group.anchor).hint() : 0;
  return 2 * (static_cast<double>(hinted_bytes(*group.root)) + device_.bytes_per_flop * static_cast<double>(terms));
}

// What cutting adds: dispatches, repeated work, and the waste in tiles and vectors that thin chunks leave part empty.
double ChunkPlanner::cost_of(size_t group, const Crop& crop, int64_t chunks) const {
  const Node *root = groups_[group].root, *anchor = groups_[group].anchor;
  double repetition = crop.find(root)->cut.fraction_of(*root) * static_cast<double>(chunks);
  if (anchor != nullptr && is_product(*anchor)) {
    const Cut& cut = crop.find(anchor)->cut;
    repetition = cut.fraction_of(*anchor) * static_cast<double>(chunks);
    if (cut.axis == anchor->rank() - 1) repetition *= 1 + 32.0 / static_cast<double>(cut.length());
  }
  const Cut& cut = crop.find(root)->cut;
  if (cut.axis == layouts_.storage_of(root).order.back() && cut.length() % 4 != 0) repetition *= 2;
  return static_cast<double>(device_.dispatch_bytes * (chunks - 1)) +
         work_of(groups_[group]) * std::max(repetition - 1, 0.0);
}

// Grows the chain backwards. Its groups that are not cut run first, and what the chunks read stays until the last.
const ChunkPlanner::Chains& ChunkPlanner::chains_ending_at(size_t last, int axis, int64_t length) {
  const auto [known, is_new] = known_.try_emplace({last, axis, length});
  Chains& chains = known->second;
  if (!is_new) return chains;
  const Crop crop = sample(0, last, axis, length);
  if (crop.find(groups_[last].root) == nullptr) return chains;
  const int64_t chunks = divide_up(groups_[last].root->shape[axis].constant(), length);

  std::vector<uint64_t> chunk_bytes(last + 1), before_chunks = alive_;
  std::vector<bool> is_held(tensors_.size());
  std::vector<size_t> uncut;
  uint64_t held = surviving_[last], most_chunk_bytes = 0;
  double cost = 0;
  for (size_t step = last + 1; step-- > 0;) {
    const Crop::Need* need = crop.find(groups_[step].root);
    if (need == nullptr) {
      uncut.push_back(step);
      continue;
    }
    if (!survives_cutting(step, crop)) break;
    cost += cost_of(step, crop, chunks);
    if (step < last) {
      const Tensor& tensor = tensors_[step];
      const uint64_t bytes = bytes_of(*need);
      held -= tensor.bytes;
      for (size_t at = step; at <= last; ++at) before_chunks[at] -= tensor.bytes;
      for (size_t at = step; at <= tensor.last; ++at)
        most_chunk_bytes = std::max(most_chunk_bytes, chunk_bytes[at] += bytes);
    }
    for (const size_t operand : operands_[step]) {
      const Tensor& tensor = tensors_[operand];
      if (tensor.last > last || is_held[operand]) continue;
      is_held[operand] = true;
      held += tensor.bytes;
      for (size_t at = tensor.last + 1; at <= last; ++at) before_chunks[at] += tensor.bytes;
    }
    uint64_t peak = held + most_chunk_bytes;
    for (const size_t at : uncut) peak = std::max(peak, before_chunks[at]);
    if (step < last) chains.push_back({step, last, axis, length, peak, cost});
  }
  return chains;
}

std::optional<ChunkPlanner::Chains> ChunkPlanner::find(uint64_t bytes) {
  // The least cost of running the first so many groups, and the chain that ends with them.
  std::vector<double> costs(groups_.size() + 1, INFINITY);
  std::vector<const Chain*> endings(costs.size());
  costs[0] = 0;
  uint64_t narrowest = 0;  // The least that has survived a group since one did not fit.
  for (size_t last = 0; last < groups_.size(); ++last) {
    double& best = costs[last + 1];
    if (alive_[last] <= bytes) best = costs[last];
    // A chain that goes on to a narrower place holds less, and so may get by with fewer chunks.
    if (best < INFINITY && surviving_[last] >= narrowest) continue;
    narrowest = surviving_[last];
    if (narrowest > bytes) continue;
    const Node* end = groups_[last].root;
    for (int axis = 0; axis < end->rank(); ++axis) {
      for (const int64_t length : chunk_lengths(end->shape[axis].constant())) {
        for (const Chain& chain : chains_ending_at(last, axis, length)) {
          if (chain.peak > bytes || costs[chain.first] + chain.cost >= best) continue;
          best = costs[chain.first] + chain.cost;
          endings[last + 1] = &chain;
        }
      }
    }
  }
  if (costs.back() == INFINITY) return std::nullopt;
  Chains chains;
  for (size_t done = groups_.size(); done > 0; done = endings[done] != nullptr ? endings[done]->first : done - 1) {
    if (endings[done] != nullptr) chains.push_back(*endings[done]);
  }
  return chains;
}

uint64_t ChunkPlanner::least_bytes() {
  uint64_t too_few = 0, enough = most_bytes();
  while (enough - too_few > enough / 64 + 1) {
    const uint64_t middle = (too_few + enough) / 2;
    (find(middle) ? enough : too_few) = middle;
  }
  return enough;
}

double ChunkPlanner::slowdown(const Chains& chains) const {
  double added = 0, usual = 0;
  for (const Chain& chain : chains) added += chain.cost;
  for (const Group& group : groups_) usual += static_cast<double>(device_.dispatch_bytes) + work_of(group);
  return added / usual;
}

uint64_t ChunkPlanner::most_bytes(const Chains& chains) const {
  std::vector<uint64_t> alive = alive_;
  for (const Chain& chain : chains)
    std::ranges::fill(std::span(alive).subspan(chain.first, chain.last - chain.first + 1), chain.peak);
  return alive.empty() ? 0 : std::ranges::max(alive);
}

Nodes ChunkPlanner::apply(const Chains& chains, Graph& into) const {
  return copy_graph(results_, into, [&](const Node& old, const CopyOf& copy_of) {
    const auto chain = std::ranges::find(chains, &old, [&](const Chain& some) { return groups_[some.last].root; });
    if (chain == chains.end()) return Value();
    const Crop crop = sample(chain->first, chain->last, chain->axis, chain->length);
    const auto is_kept = [&](const Node* node) { return numbers_.contains(node) && crop.find(node) == nullptr; };
    const Axes& order = layouts_.storage_of(&old).order;
    return compute_in_chunks({&old, chain->axis, chain->length, order}, is_kept, copy_of);
  });
}

}  // namespace weft::passes
