// The fuser works in three steps. Heavy nodes claim the work around them (regions.h). From the outputs backwards, every
// other node is either inlined in the kernels that read it, or stored by one of its own. Then groups absorb others, as
// prologues and further outputs (merge_groups.h).
#include "passes/fuse/fuse.h"

#include <algorithm>
#include <set>

#include "base/math.h"
#include "ir/index.h"
#include "passes/copy.h"
#include "passes/fuse/inlining_costs.h"
#include "passes/fuse/interpolations.h"
#include "passes/fuse/merge_groups.h"
#include "passes/fuse/range_scalars.h"
#include "passes/fuse/regions.h"
#include "passes/fuse/unpacking.h"
#include "passes/layout/segments.h"

namespace weft::passes {
namespace {

// Unpacking a weight on the fly is worth much more, since storing the result would undo its compression.
constexpr int kCheapForWeights = 96;
constexpr int kMaxTrivialCost = 64;
constexpr int64_t kFewTilesAcross = 512;
// Storing what is spread, or a part of an inner formula, would cost so much that it may be this much more complex to
// index.
constexpr double kLeniency = 16;
// Bounds the size of a shader.
constexpr int kMaxGroupNodes = 256;
// One invocation loops over a reduction this short, such as a pooling window.
constexpr int64_t kMaxSerialReduction = 64;

bool has_own_kernel(const Node& node) { return node.role() == OpTraits::Role::opaque; }

// Chunks are stored, like the roots.
Nodes with_chunks(Nodes roots) {
  for (const Node* node : reachable(roots)) {
    if (node->op == Op::chunk) roots.push_back(node);
  }
  return roots;
}

class Fuser {
 public:
  Fuser(const Nodes& roots, const Target& target, bool enabled)
      : uses_(with_chunks(roots)),
        limits_(target.limits),
        device_(target.model),
        enabled_(enabled),
        claimed_(uses_.id_count()),
        notes_(uses_.id_count()) {}

  Groups run() {
    claim_regions();
    if (enabled_) interpolations_ = find_interpolations(uses_, claimed_, limits_);
    estimate_costs();
    for (auto node = uses_.nodes().rbegin(); node != uses_.nodes().rend(); ++node) decide(**node);
    std::vector<Group*> by_root(uses_.id_count());
    for (Kernel& kernel : kernels_) by_root[kernel.group.root->id] = &kernel.group;
    Groups groups;
    for (const Node* node : in_running_order(uses_.nodes())) {
      if (by_root[node->id] != nullptr) groups.push_back(std::move(*by_root[node->id]));
    }
    return groups;
  }

 private:
  using Operands = std::set<const Node*>;

  struct Kernel {
    Group group;
    Operands operands;  // What it would bind if nothing more were inlined.
    int node_count = 0;
  };
  // A kernel's need for a node's elements.
  struct Access {
    size_t kernel;
    uint64_t route;                // Tells apart different ways of indexing the node.
    bool repeated;                 // Whether one element is needed many times.
    bool is_in_loop = false;       // Whether it is for a reduction.
    bool is_by_tiles = false;      // Whether each element is needed again by a few tiles of a matmul.
    IndexComplexity complexity{};  // Of all its routes together.
  };
  struct Notes {
    std::optional<size_t> region;
    int cost = 0, cost_to_readers = 0;
    bool is_from_weights = false, varies = false;
    std::vector<Access> accesses;  // In the order of their kernels.
  };

  bool is_inner(const Node* node) const {
    return range_scalars_.contains(node) || interpolations_.inner.contains(node) || unpacking_.contains(node);
  }

  // Views, padding with a literal and widening casts are always done while reading.
  bool is_transparent(const Node* node) const {
    const bool is_free = is_inner(node) || is_view(*node) || is_widening_cast(node) ||
                         (node->op == Op::pad && uniform_value(node->inputs[1]));
    return is_free && !uses_.is_root(node) && !claimed_[node->id];
  }

  void add_operands(const Node& node, Operands& operands) const {
    for (const Node* input : node.inputs) {
      // A longer run than this is stored on the way.
      for (IndexComplexity run;
           is_transparent(input) && !is_inner(input) && !partial_span(*input, limits_) && !run.exceeds_limit(kLeniency);
           input = input->inputs[0])
        run = run.before(*input);
      if (is_transparent(input) && is_inner(input)) {
        add_operands(*input, operands);
      } else if (!input->inputs.empty() || is_stored_leaf(*input)) {
        operands.insert(input);
      }
    }
  }

  Operands operands_of(const Nodes& members) const {
    Operands operands;
    for (const Node* member : members) add_operands(*member, operands);
    for (const Node* member : members) operands.erase(member);
    return operands;
  }

  bool fits(const Operands& operands, const Node* root) const {
    return chunks_.bindings(root, {operands.begin(), operands.end()}, limits_) <= limits_.max_storage_buffers;
  }

  void claim(Region region) {
    Group& group = region.group;
    if (group.kind == Group::Kind::product && quantizes_in_prologue(*group.anchor, range_scalars_, device_))
      group.prologue.operand = group.anchor->inputs[0];
    for (const Node* member : region.members) {
      claimed_[member->id] = true;
      notes_[member->id].region = kernels_.size();
    }
    kernels_.push_back({std::move(region.group), operands_of(region.members), static_cast<int>(region.members.size())});
  }

  void claim_regions() {
    const RegionContext context{uses_, claimed_, [&](const Nodes& members, const Node* root) {
                                  return (enabled_ || members.size() == 1) && fits(operands_of(members), root);
                                }};
    // Attention goes first, or its matmuls and its softmax would each claim a part of it.
    for (const Node* node : uses_.nodes()) {
      if (node->op != Op::matmul) continue;
      if (std::optional<Region> attention = match_attention(node, context))
        claim(with_epilogue(std::move(*attention), context));
    }
    for (const Node* node : uses_.nodes()) {
      if (claimed_[node->id]) continue;
      if (has_own_kernel(*node)) claim({{.kind = Group::Kind::primitive, .root = node, .anchor = node}, {node}});
      if (is_product(*node))
        claim(with_epilogue({{.kind = Group::Kind::product, .root = node, .anchor = node}, {node}}, context));
      if (node->op != Op::reduce) continue;
      Region rows = grow_rows(node, context);
      const Dim length = node->inputs[0]->size() / node->size();
      const bool is_short = length.is_constant() && length.constant() <= kMaxSerialReduction;
      if (!is_short || !rows.group.root_is_row || rows.group.prologue.reductions.size() > 1) claim(std::move(rows));
    }
  }

  void estimate_costs() {
    for (const Node* node : uses_.nodes()) {
      Notes& notes = notes_[node->id];
      notes.is_from_weights = node->op == Op::weight;
      notes.varies = node->op == Op::input || claimed_[node->id];
      int cost = own_cost(*node);
      for (const Node* input : node->inputs) {
        const Notes& source = notes_[input->id];
        notes.is_from_weights |= source.is_from_weights;
        notes.varies |= source.varies;
        const int input_cost = range_scalars_.contains(input) ? 0 : uses_.is_root(input) ? 1 : source.cost_to_readers;
        cost = node->op == Op::concat ? std::max(cost, input_cost + 1) : cost + input_cost;
      }
      // What is spread over a larger tensor is read from the cache, and stored first if it is costly.
      if (spreads(*node) && !(notes.is_from_weights && !notes.varies)) cost = cost > kCheap ? 1 : divide_up(cost, 4);
      // Two tensors of full size that are read many times would better be combined once.
      const int load_cost = notes.varies && is_float(node->dtype) ? kCheap / 2 : 1;
      notes.cost = claimed_[node->id] || is_stored_leaf(*node) ? load_cost : std::min(cost, kCostly);
      notes.cost_to_readers = notes.cost == kCostly && is_pooled_too(node) ? load_cost : notes.cost;
    }
  }

  // Whether a node is both reduced and read otherwise, as in squeeze-and-excite. A costly one is then stored.
  bool is_pooled_too(const Node* node) const {
    const auto is_reduced = [&](const Node* x) {
      for (int depth = 0; x != nullptr && depth < kMaxPatternDepth; ++depth, x = uses_.only_user(x)) {
        if (!is_view(*x) && !is_float_cast(x) && x->op != Op::pad) return x->op == Op::reduce;
      }
      return false;
    };
    return uses_.users(node).size() > 1 && std::ranges::any_of(uses_.users(node), is_reduced);
  }

  // Whether the node's kernel needs each element of this input many times.
  bool rereads(const Node& node, const Node* input) const {
    if (!is_product(node)) return has_own_kernel(node);
    return input == node.inputs[1] || kernels_[*notes_[node.id].region].group.prologue.operand == nullptr;
  }

  // Whether only a few tiles of the node's product read each element of this input.
  static bool has_few_tiles(const Node& node, const Node* input) {
    if (!is_product(node) || node.inputs[0] == node.inputs[1]) return false;
    if (node.op == Op::conv && input == node.inputs[0]) return false;  // Its windows overlap.
    const Dim rows = node.op == Op::conv ? node.size() / node.dim(-1) : node.dim(-2);
    const Dim& across = input == node.inputs[0] ? node.dim(-1) : rows;
    return across.is_constant() && across.constant() <= kFewTilesAcross;
  }

  // Whether computing the node for every element of its readers takes less time than a dispatch.
  bool is_trivial(const Notes& notes) const {
    return notes.cost <= kMaxTrivialCost && std::ranges::all_of(notes.accesses, [&](const Access& access) {
             const Group& group = kernels_[access.kernel].group;
             const Dim elements = group.root->size();
             return has_lone_token(group) || (group.kind == Group::Kind::map && elements.is_constant() &&
                                              elements.constant() * notes.cost <= device_.dispatch_steps);
           });
  }

  bool is_too_complex(const Node& node) const {
    const double leniency = spreads(node) || is_inner(&node) ? kLeniency : 1;
    return std::ranges::any_of(notes_[node.id].accesses,
                               [&](const Access& access) { return access.complexity.exceeds_limit(leniency); });
  }

  // The terms of a float64 matmul would take too much memory.
  bool is_summed_product(const Node& node) const {
    const Node* user = uses_.only_user(&node);
    while (user != nullptr && (is_view(*user) || user->op == Op::pad)) user = uses_.only_user(user);
    return node.fn() == Fn::mul && user != nullptr && user->op == Op::reduce;
  }

  bool try_inlining(const Node& node) {
    const Notes& notes = notes_[node.id];
    if (is_too_complex(node)) return false;
    if (is_transparent(&node)) return true;
    if (!enabled_ || uses_.is_root(&node) || (is_emulated(node) && !is_summed_product(node))) return false;
    const bool is_needed_once = notes.accesses.size() == 1 && !notes.accesses[0].repeated &&
                                (!notes.accesses[0].is_by_tiles || interpolations_.enlarged.contains(&node));
    const bool is_cheap = notes.cost <= (notes.is_from_weights && !notes.varies ? kCheapForWeights : kCheap);
    if (!is_needed_once && !is_cheap && !is_trivial(notes)) return false;

    std::vector<Operands> widened;
    for (const Access& access : notes.accesses) {
      const Kernel& kernel = kernels_[access.kernel];
      Operands& operands = widened.emplace_back(kernel.operands);
      operands.erase(&node);
      add_operands(node, operands);
      // Partial results were split off so that the whole GPU would compute them.
      if (node.op == Op::reduce && access.is_in_loop) return false;
      if (kernel.node_count >= kMaxGroupNodes || !fits(operands, kernel.group.root)) return false;
    }
    for (size_t i = 0; i < widened.size(); ++i) {
      Kernel& kernel = kernels_[notes.accesses[i].kernel];
      kernel.operands = std::move(widened[i]);
      ++kernel.node_count;
    }
    return true;
  }

  void note_access(const Node* node, const Access& access) {
    std::vector<Access>& accesses = notes_[node->id].accesses;
    const auto same = std::ranges::lower_bound(accesses, access.kernel, {}, &Access::kernel);
    if (same == accesses.end() || same->kernel != access.kernel) {
      accesses.insert(same, access);
      return;
    }
    const int64_t terms = same->complexity.terms, more = access.complexity.terms;
    same->complexity = {access.route != same->route ? terms + more : std::max(terms, more),
                        std::max(same->complexity.depth, access.complexity.depth)};
    same->is_in_loop |= access.is_in_loop;
    same->is_by_tiles |= access.is_by_tiles;
    same->repeated |= access.repeated || access.route != same->route;
  }

  void decide(const Node& node) {
    Notes& notes = notes_[node.id];
    if (node.inputs.empty() && !(uses_.is_root(&node) && node.op == Op::iota)) return;
    if (notes.region) {
      notes.accesses = {{*notes.region, 0, false}};
    } else if (!try_inlining(node)) {
      notes.accesses = {{kernels_.size(), 0, false}};
      kernels_.push_back({{.root = &node}, operands_of({&node}), 1});
    }
    const bool moves_elements = node.op != Op::elementwise && !(node.op == Op::reduce && notes.region);
    for (Access access : notes.accesses) {
      if (moves_elements) access.route = mix(access.route, node.id);
      const IndexComplexity complexity = access.complexity.before(node);
      for (const Node* input : node.inputs) {
        const bool repeats = spreads(node) || (node.op == Op::gather && node.size().hint() > input->size().hint());
        const bool is_reread = rereads(node, input), by_tiles = is_reread && has_few_tiles(node, input);
        note_access(input, {access.kernel, access.route, access.repeated || repeats || (is_reread && !by_tiles),
                            access.is_in_loop || node.op == Op::reduce, access.is_by_tiles || by_tiles, complexity});
      }
    }
  }

  Uses uses_;
  NodeSet range_scalars_ = find_range_scalars(uses_.nodes());
  ChunkPlaces chunks_{uses_.nodes()};
  Interpolations interpolations_;
  Limits limits_;
  NodeSet unpacking_ = find_unpacking(uses_.nodes(), limits_);
  const DeviceModel& device_;
  bool enabled_;
  std::vector<bool> claimed_;
  std::vector<Notes> notes_;
  std::vector<Kernel> kernels_;
};

}  // namespace

Groups fuse(const Nodes& roots, const Target& target, const FuseOptions& options) {
  return merge_groups(Fuser(roots, target, options.enabled).run(), roots, target, options);
}

}  // namespace weft::passes
