#include "onnx/angles.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnx/order.h"

namespace weft::onnx {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return node.domain.empty() && !node.inputs.empty() && std::ranges::count(types, node.type) != 0;
}

bool is_forward_transform(const Node& node) {
  const auto inverse = node.attributes.find("inverse");
  const int64_t* flag = inverse != node.attributes.end() ? std::get_if<int64_t>(&inverse->second) : nullptr;
  return is_one_of(node, {"DFT", "STFT"}) && (flag == nullptr || *flag == 0);
}

class AngleFinder {
 public:
  explicit AngleFinder(const Model& model) : model_(model) {}

  void restore(Graph& graph) {
    std::unordered_map<std::string, size_t> reads, reads_in_angles;
    for (const ValueInfo& output : graph.outputs) ++reads[output.name];
    for (Node& node : graph.nodes) {
      for (Graph* subgraph : subgraphs(node)) restore(*subgraph);
      note(node);
      for (const std::string& name : node.inputs) ++reads[name];
      for (const std::string& name : node.captures) ++reads[name];
      if (chooses_half_turn(node)) ++reads_in_angles[node.inputs[0]];
    }
    for (const auto& [test, count] : reads_in_angles) {
      if (count == reads[test]) producers_.at(test)->type = "GreaterOrEqual";
    }
  }

 private:
  void note(Node& node) {
    const bool holds_spectrum =
        is_forward_transform(node) || (is_one_of(node, {"Cast", "Gather", "Identity", "Reshape", "Slice", "Split",
                                                        "Squeeze", "Transpose", "Unsqueeze"}) &&
                                       spectra_.contains(node.inputs[0]));
    for (const std::string& name : node.outputs) {
      if (holds_spectrum) spectra_.insert(name);
      producers_[name] = &node;
      if (is_one_of(node, {"Cast", "CastLike"})) before_casts_[name] = uncast(node.inputs[0]);
    }
  }

  // Converters to half precision put casts between any two nodes.
  std::string uncast(const std::string& name) const {
    const auto found = before_casts_.find(name);
    return found != before_casts_.end() ? found->second : name;
  }

  // The node of this type that gives the value, or null.
  const Node* producer(const std::string& name, std::string_view type, size_t inputs) const {
    const auto found = producers_.find(uncast(name));
    const bool fits =
        found != producers_.end() && is_one_of(*found->second, {type}) && found->second->inputs.size() == inputs;
    return fits ? found->second : nullptr;
  }

  bool is_zero(const std::string& name) const {
    const auto found = model_.initializers.find(uncast(name));
    const auto* tensor = found != model_.initializers.end() ? std::get_if<ir::HostTensor>(&found->second) : nullptr;
    return tensor != nullptr && tensor->size() == 1 && tensor->real(0) == 0;
  }

  bool chooses_half_turn(const Node& where) const {
    if (!is_one_of(where, {"Where"}) || where.inputs.size() != 3) return false;
    const Node* test = producer(where.inputs[0], "Greater", 2);
    const Node *up = producer(where.inputs[1], "Add", 2), *down = producer(where.inputs[2], "Sub", 2);
    if (test == nullptr || up == nullptr || down == nullptr || test->outputs[0] != where.inputs[0]) return false;
    const Node* angle = producer(up->inputs[0], "Atan", 1);
    const Node* slope = angle != nullptr ? producer(angle->inputs[0], "Div", 2) : nullptr;
    return slope != nullptr && producer(down->inputs[0], "Atan", 1) == angle && is_zero(test->inputs[1]) &&
           spectra_.contains(test->inputs[0]) && uncast(slope->inputs[0]) == uncast(test->inputs[0]);
  }

  const Model& model_;
  std::unordered_set<std::string> spectra_;  // Values whose elements are a transform's.
  std::unordered_map<std::string, Node*> producers_;
  std::unordered_map<std::string, std::string> before_casts_;
};

}  // namespace

void restore_spectrum_angles(Model& model) { AngleFinder(model).restore(model.graph); }

}  // namespace weft::onnx
