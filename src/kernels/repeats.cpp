#include "kernels/repeats.h"

#include "base/math.h"

namespace weft::kernels {

class Repeats::Describer {
 public:
  explicit Describer(const Job& job) : group_(job.group), program_(job.program) {}

  // Nothing if the kernels depend on more: on the place of a chunk, or on who wrote some extremes.
  std::optional<Pattern> pattern() {
    constexpr size_t kMostNodes = 2048;
    if (group_.has_output(Group::Output::Kind::extremes, group_.root)) return std::nullopt;
    add_fields(group_);
    Nodes& nodes = pattern_.nodes;
    for (size_t i = 0; i < nodes.size() && nodes.size() < kMostNodes; ++i) {
      if (is_computed(nodes[i])) add_all(nodes[i]->inputs);
    }
    const size_t reached = nodes.size();
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Node* node = nodes[i];
      const bool is_chunk = program_.stored.contains(node) && program_.storage_of(node).within;
      if (nodes.size() >= kMostNodes || node->op == Op::extremes || is_chunk) return std::nullopt;
      add_holding(node);
      if ((i >= reached || !is_computed(node)) && shows_origin(*node)) add_all(node->inputs);
    }
    return std::move(pattern_);
  }

 private:
  // Even of a stored tensor, tiers ask whether it was widened from f16, and how a mask follows from positions.
  static bool shows_origin(const Node& node) {
    return is_view(node) || node.has(OpTraits::copies) || passes::is_cast(&node) ||
           (node.op == Op::elementwise && !is_float(node.dtype));
  }

  bool is_computed(const Node* node) const {
    return node == group_.root || !program_.is_in_memory(node) ||
           std::ranges::count(group_.outputs, node, &Group::Output::node) != 0;
  }

  void note(uint64_t fact) { pattern_.facts.push_back(fact); }

  void add(const Node* node) {
    if (node == nullptr) return note(UINT64_MAX);
    const auto [place, is_new] = pattern_.places.try_emplace(node, pattern_.nodes.size());
    if (is_new) pattern_.nodes.push_back(node);
    note(place->second);
  }

  void add_all(const Nodes& nodes) {
    note(nodes.size());
    for (const Node* node : nodes) add(node);
  }

  void add_fields(const Group& group) {
    const auto& [kind, root, anchor, second_anchor, path, root_is_row, prologue, outputs, attention, parts] = group;
    const auto& [query_key, scores, masked_rows_are_zero, sink] = attention;
    add_all({root, anchor, second_anchor, prologue.operand, query_key, scores, sink});
    add_all(path);
    add_all(prologue.reductions);
    for (const uint64_t fact : {static_cast<size_t>(kind), static_cast<size_t>(root_is_row),
                                static_cast<size_t>(masked_rows_are_zero), outputs.size(), parts.size()})
      note(fact);
    for (const Group::Output& output : outputs) {
      note(static_cast<uint64_t>(output.kind));
      add(output.node);
    }
    for (const Group& part : parts) add_fields(part);
  }

  void add_holding(const Node* node) {
    const auto& [rounded, precise, float_products] = program_.precision;
    const bool is_leaf = node->inputs.empty();
    const Storage* storage = !is_leaf && program_.stored.contains(node) ? &program_.storage_of(node) : nullptr;
    uint64_t flags = 0;
    for (const bool flag : {program_.is_in_memory(node), rounded.contains(node), precise.contains(node),
                            float_products.contains(node), storage != nullptr && storage->is_cache})
      flags = 2 * flags + (flag ? 1 : 0);
    note(flags);
    if (storage != nullptr) pattern_.facts.insert(pattern_.facts.end(), storage->order.begin(), storage->order.end());
  }

  const Group& group_;
  const Program& program_;
  Pattern pattern_;
};

uint64_t Repeats::Pattern::hash() const {
  uint64_t hash = mix_all(0, facts);
  for (const Node* node : nodes) {
    hash = mix(mix(hash, static_cast<uint64_t>(node->op)), static_cast<uint64_t>(node->dtype));
    if (node->op == Op::elementwise) hash = mix(hash, static_cast<uint64_t>(node->fn()));
    for (const Dim& dim : node->shape) hash = mix(hash, dim.hash());
  }
  return hash;
}

bool Repeats::Pattern::is_like(const Pattern& other) const {
  return facts == other.facts && std::ranges::equal(nodes, other.nodes, [](const Node* a, const Node* b) {
           return a == b || (a->op == b->op && a->dtype == b->dtype && a->shape == b->shape &&
                             (passes::is_stored_leaf(*a) || a->attributes == b->attributes));
         });
}

// Fails for constants that share a binding, whose tensor is made of their values.
bool Repeats::find_tensors(Original& original, const Program& program, size_t earlier_tensors) {
  const auto& places = original.pattern.places;
  for (size_t kernel = original.first_kernel; kernel < original.end_kernel; ++kernel) {
    for (const Binding& binding : program.kernels[kernel].bindings) {
      const Node* node = program.tensors[binding.tensor].node;
      if (node == nullptr ? binding.tensor < earlier_tensors : !places.contains(node)) return false;
      original.tensors.insert(binding.tensor);
    }
  }
  return true;
}

void Repeats::copy(const Original& original, const Pattern& pattern, const Job& job) {
  Program& program = job.program;
  std::map<TensorId, TensorId> own_tensors;
  const auto own_node = [&](const Node* node) { return pattern.nodes[original.pattern.places.at(node)]; };
  for (const TensorId tensor : original.tensors) {
    const Storage& like = program.tensors[tensor];
    own_tensors[tensor] = like.node != nullptr ? program.tensor_of(own_node(like.node))
                                               : program.add_tensor(nullptr, like.dtype, like.shape);
  }
  for (size_t number = original.first_kernel; number < original.end_kernel; ++number) {
    Kernel kernel = program.kernels[number];
    for (Binding& binding : kernel.bindings) binding.tensor = own_tensors.at(binding.tensor);
    for (const Node*& node : kernel.work) node = own_node(node);
    kernel.root = job.group.root;
    kernel.step = job.step;
    job.shaders.repeat(program.kernels.size(), number);
    program.kernels.push_back(std::move(kernel));
  }
}

Schedule Repeats::emit(const Job& job) {
  std::optional<Pattern> pattern = Describer(job).pattern();
  const uint64_t hash = pattern ? pattern->hash() : 0;
  if (const auto found = originals_.find(hash);
      pattern && found != originals_.end() && found->second.pattern.is_like(*pattern)) {
    copy(found->second, *pattern, job);
    return found->second.schedule;
  }
  const size_t kernels = job.program.kernels.size(), tensors = job.program.tensors.size();
  Schedule schedule = choose_schedule(job);
  schedule.tier->emit(job, schedule);
  if (!pattern) return schedule;
  Original original{std::move(*pattern), schedule, kernels, job.program.kernels.size()};
  if (find_tensors(original, job.program, tensors)) originals_.insert_or_assign(hash, std::move(original));
  return schedule;
}

}  // namespace weft::kernels
