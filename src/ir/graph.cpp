#include "ir/graph.h"

#include <algorithm>
#include <array>
#include <queue>

#include "base/error.h"
#include "base/math.h"
#include "ir/scalar_functions.h"
#include "ir/simplify.h"
#include "ir/symbols.h"

namespace weft::ir {
namespace {

constexpr size_t kMaxNodes = 4'000'000;

uint64_t hash_of(const Node& node) {
  uint64_t hash = mix(mix(static_cast<uint64_t>(node.op), static_cast<uint64_t>(node.fn)), node.slot);
  for (const Dim& dim : node.shape) hash = mix(hash, dim.hash());
  for (const Dim& offset : node.offsets) hash = mix(hash, offset.hash());
  for (const Node* input : node.inputs) hash = mix(hash, input->id);
  const auto bytes = node.data.bytes();
  return mix_all(mix_all(hash, node.axes), bytes.first(std::min<size_t>(bytes.size(), 128)));
}

bool alike(const Node& a, const Node& b) {
  return a.op == b.op && a.dtype == b.dtype && a.inputs == b.inputs && a.shape == b.shape && a.fn == b.fn &&
         a.reduction == b.reduction && a.slot == b.slot && a.axes == b.axes && a.steps == b.steps &&
         a.offsets == b.offsets && a.data.same_content(b.data);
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

std::string show_dims(const std::vector<Dim>& dims) {
  return join(dims, ", ", [](const Dim& dim) { return to_string(dim); });
}

std::string show_parameters(const Node& node) {
  constexpr std::array<std::string_view, 5> kReductions = {"sum", "product", "min", "max", "replace"};
  std::string text;
  if (node.op == Op::input || node.op == Op::weight) text += format(" {}", node.slot);
  if (node.op == Op::constant && node.data.size() == 1) text += format(" {}", node.data.real(0));
  if (node.op == Op::reduce || node.op == Op::scan || node.op == Op::scatter) {
    text += format(" {}", kReductions[static_cast<size_t>(node.reduction)]);
  }
  for (const Node* input : node.inputs) text += format(" %{}", input->id);
  if (!node.axes.empty()) text += format(" axes [{}]", join(node.axes, ", "));
  if (std::any_of(node.steps.begin(), node.steps.end(), [](int64_t step) { return step != 0 && step != 1; })) {
    text += format(" steps [{}]", join(node.steps, ", "));
  }
  if (std::any_of(node.offsets.begin(), node.offsets.end(), [](const Dim& offset) { return offset != 0; })) {
    text += format(" at [{}]", show_dims(node.offsets));
  }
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

std::string_view name(Op op) {
  switch (op) {
    case Op::input:
      return "input";
    case Op::weight:
      return "weight";
    case Op::constant:
      return "constant";
    case Op::sizes:
      return "sizes";
    case Op::iota:
      return "iota";
    case Op::elementwise:
      return "elementwise";
    case Op::reshape:
      return "reshape";
    case Op::view:
      return "view";
    case Op::pad:
      return "pad";
    case Op::concat:
      return "concat";
    case Op::gather:
      return "gather";
    case Op::scatter:
      return "scatter";
    case Op::reduce:
      return "reduce";
    case Op::scan:
      return "scan";
    case Op::sort:
      return "sort";
    case Op::matmul:
      return "matmul";
    case Op::conv:
      return "conv";
    case Op::recurrent:
      return "recurrent";
    case Op::suppress:
      return "suppress";
    case Op::extremes:
      return "extremes";
  }
  return "";
}

std::string describe(DType type, const Shape& shape) { return format("{}[{}]", name(type), show_dims(shape)); }

std::string to_string(const Nodes& roots) {
  std::string text;
  for (const Node* node : reachable(roots)) {
    text +=
        format("%{}: {} = {}{}\n", node->id, describe(node->dtype, node->shape),
               node->op == Op::elementwise ? scalar_function(node->fn).name : name(node->op), show_parameters(*node));
  }
  return text + "return" + join(roots, ",", [](const Node* root) { return format(" %{}", root->id); }) + "\n";
}

}  // namespace weft::ir
