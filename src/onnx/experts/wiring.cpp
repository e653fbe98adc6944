#include "onnx/experts/wiring.h"

#include <algorithm>

namespace weft::onnx {
namespace {

// Tensors and subgraphs count as different.
bool is_same_attribute(const Attribute& a, const Attribute& b) {
  const auto holds = [&]<class T>(const T* first) {
    return first != nullptr && std::holds_alternative<T>(b) && *first == std::get<T>(b);
  };
  return holds(std::get_if<int64_t>(&a)) || holds(std::get_if<float>(&a)) || holds(std::get_if<std::string>(&a)) ||
         holds(std::get_if<std::vector<int64_t>>(&a));
}

}  // namespace

bool has_type(const Node& node, Types types) {
  return (node.domain.empty() || node.domain == "com.microsoft") && !node.inputs.empty() && !node.outputs.empty() &&
         std::ranges::count(types, node.type) != 0;
}

int64_t integer_attribute(const Node& node, std::string_view name, int64_t fallback) {
  const auto found = node.attributes.find(name);
  const int64_t* value = found == node.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return value != nullptr ? *value : fallback;
}

bool do_the_same(const Node& a, const Node& b) {
  return a.type == b.type && a.domain == b.domain && a.opset == b.opset && a.inputs.size() == b.inputs.size() &&
         a.outputs.size() == b.outputs.size() &&
         std::ranges::equal(a.attributes, b.attributes, [](const auto& x, const auto& y) {
           return x.first == y.first && is_same_attribute(x.second, y.second);
         });
}

Wiring::Wiring(const Model& model) : model_(model) {
  for (const Node& node : model.graph.nodes) {
    for (const std::string& name : node.outputs) writers_[name] = &node;
    for (const std::string& name : node.inputs) readers_[name].push_back(&node);
  }
  for (const ValueInfo& input : model.graph.inputs) writers_[input.name] = nullptr;
  writers_.erase("");
  readers_.erase("");
}

const Node* Wiring::writer(const std::string& value, Types types, Types through) const {
  constexpr int kMostPassed = 8;
  const std::string* name = &value;
  for (int passed = 0; passed < kMostPassed; ++passed) {
    const auto found = writers_.find(*name);
    const Node* node = found != writers_.end() ? found->second : nullptr;
    if (node == nullptr || has_type(*node, types)) return node;
    if (!has_type(*node, through)) break;
    name = node->inputs.data();
  }
  return nullptr;
}

const std::vector<const Node*>& Wiring::readers(const std::string& value) const {
  static const std::vector<const Node*> kNone;
  const auto found = readers_.find(value);
  return found != readers_.end() ? found->second : kNone;
}

std::optional<std::vector<int64_t>> Wiring::constant(const Node& node, size_t input) const {
  const auto found =
      input < node.inputs.size() ? model_.initializers.find(node.inputs[input]) : model_.initializers.end();
  const auto* tensor = found != model_.initializers.end() ? std::get_if<ir::HostTensor>(&found->second) : nullptr;
  if (tensor == nullptr || !ir::is_integer(tensor->dtype()) || tensor->bytes().size() > kMaxConstantBytes)
    return std::nullopt;
  std::vector<int64_t> elements(tensor->size());
  for (int64_t i = 0; i < tensor->size(); ++i) elements[i] = tensor->integer(i);
  return elements;
}

bool Wiring::are_alike(const std::string& a, const std::string& b, int depth) const {
  constexpr int kMostDepth = 4;
  constexpr size_t kMostInputs = 5;
  if (a == b) return true;
  const auto first = model_.initializers.find(a), second = model_.initializers.find(b);
  if (first != model_.initializers.end() && second != model_.initializers.end()) {
    const auto *x = std::get_if<ir::HostTensor>(&first->second), *y = std::get_if<ir::HostTensor>(&second->second);
    return x != nullptr && y != nullptr && x->same_content(*y);
  }
  const Types plumbing = {"Cast",  "Concat", "Flatten", "Gather",    "Reshape",
                          "Shape", "Slice",  "Squeeze", "Transpose", "Unsqueeze"};
  const Node *x = writer(a, plumbing), *y = writer(b, plumbing);
  return x != nullptr && y != nullptr && depth < kMostDepth && x->inputs.size() <= kMostInputs && do_the_same(*x, *y) &&
         std::ranges::equal(
             x->inputs, y->inputs,
             [&](const std::string& u, const std::string& v) { return are_alike(u, v, depth + 1); });
}

bool Wiring::defines(const std::string& value) const {
  return writers_.contains(value) || model_.initializers.contains(value);
}

}  // namespace weft::onnx
