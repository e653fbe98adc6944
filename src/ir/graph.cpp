#include "ir/graph.h"

#include <algorithm>
#include <array>
#include <queue>

#include "base/error.h"
#include "base/math.h"
#include "ir/algebra/symbols.h"
#include "ir/scalar_functions.h"
#include "ir/simplify.h"

namespace weft::ir {
namespace {

constexpr size_t kMaxNodes = 4'000'000;

uint64_t hash_of(const Node& node) {
  auto hash = static_cast<uint64_t>(node.op);
  for (const Dim& dim : node.shape) hash = mix(hash, dim.hash());
  for (const Dim& size : node.op == Op::sizes ? node.elements() : node.offsets()) hash = mix(hash, size.hash());
  for (const Node* input : node.inputs) hash = mix(hash, input->id);
  if (node.op == Op::elementwise) return mix(hash, static_cast<uint64_t>(node.fn()));
  if (node.op == Op::view) return mix_all(hash, node.view().axes);
  if (std::holds_alternative<LeafId>(node.attributes)) return mix(hash, node.slot());
  if (node.op != Op::constant) return hash;
  return mix_all(hash, node.data().bytes().first(std::min<size_t>(node.data().bytes().size(), 128)));
}

bool alike(const Node& a, const Node& b) {
  return a.op == b.op && a.dtype == b.dtype && a.inputs == b.inputs && a.shape == b.shape &&
         a.attributes == b.attributes;
}

// Guards every dimension to be positive or spells it 0, so that no kernel meets an empty tensor.
void check_shape(Shape& shape) {
  if (shape.size() > kMaxRank) unsupported("a tensor has {} axes, and the limit is {}", shape.size(), kMaxRank);
  Extents hints;
  for (Dim& dim : shape) {
    if (dim.hint() <= 0 || !is_less(0, dim)) dim = fixed(dim);
    hints.push_back(dim.hint());
  }
  element_count(hints);
}

std::string show_dims(std::span<const Dim> dims) {
  return join(dims, ", ", [](const Dim& dim) { return to_string(dim); });
}

std::string show_parameters(const Node& node) {
  constexpr std::array<std::string_view, 5> kReductions = {"sum", "product", "min", "max", "replace"};
  std::string text;
  if (node.op == Op::input || node.op == Op::weight) text += format(" {}", node.slot());
  if (node.op == Op::constant && node.data().size() == 1) text += format(" {}", node.data().real(0));
  if (node.op == Op::reduce || node.op == Op::scan || node.op == Op::scatter) {
    text += format(" {}", kReductions[static_cast<size_t>(node.reduction())]);
  }
  for (const Node* input : node.inputs) text += format(" %{}", input->id);
  if (node.op == Op::reduce) text += format(" axes [{}]", join(node.reduced_axes(), ", "));
  if (node.op == Op::concat || node.op == Op::assemble) text += format(" axis {}", node.axis());
  if (node.op == Op::view)
    text += format(" axes [{}] steps [{}]", join(node.view().axes, ", "), join(node.view().steps, ", "));
  if (node.op == Op::sizes) text += format(" [{}]", show_dims(node.elements()));
  if (std::ranges::any_of(node.offsets(), [](const Dim& offset) { return offset != 0; }))
    text += format(" at [{}]", show_dims(node.offsets()));
  return text;
}

}  // namespace

const Node* Graph::add(Node node) {
  node.graph = this;
  check_shape(node.shape);
  if (const Node* simpler = simplify(node)) return simpler;
  return intern(std::move(node));
}

const Node* Graph::intern(Node node) {
  const uint64_t hash = hash_of(node);
  for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
    if (alike(*same->second, node)) return same->second;
  }
  if (nodes_.size() == kMaxNodes) unsupported("the model takes over {} primitive steps; split it in parts", kMaxNodes);
  node.id = static_cast<uint32_t>(nodes_.size());
  node.origin = origin_;
  const Node* added = &nodes_.emplace_back(std::move(node));
  by_hash_.emplace(hash, added);
  return added;
}

Nodes reachable(const Nodes& roots) {
  // A node's readers all come after it, so taking the latest first brings its repeats out together.
  std::priority_queue<std::pair<uint32_t, const Node*>> waiting;
  for (const Node* root : roots) waiting.emplace(root->id, root);
  Nodes found;
  while (!waiting.empty()) {
    const Node* node = waiting.top().second;
    waiting.pop();
    if (!found.empty() && found.back() == node) continue;
    found.push_back(node);
    for (const Node* input : node->inputs) waiting.emplace(input->id, input);
  }
  std::reverse(found.begin(), found.end());
  return found;
}

std::string describe(DType type, const Shape& shape) { return format("{}[{}]", name(type), show_dims(shape)); }

std::string to_string(const Nodes& roots) {
  std::string text;
  for (const Node* node : reachable(roots)) {
    text += format("%{}: {} = {}{}\n", node->id, describe(node->dtype, node->shape),
                   node->op == Op::elementwise ? scalar_function(node->fn()).name : traits(node->op).name,
                   show_parameters(*node));
  }
  return text + "return" + join(roots, ",", [](const Node* root) { return format(" %{}", root->id); }) + "\n";
}

}  // namespace weft::ir
