#include "onnx/experts/roll_up.h"

#include <algorithm>
#include <unordered_set>

#include "onnx/experts/turn.h"
#include "onnx/order.h"
#include "onnx/tensors.h"

namespace weft::onnx {
namespace {

using Names = std::vector<std::string>;
using NameSet = std::unordered_set<std::string>;

// Whether there is a turn for each expert, and each adds to the total of the one before.
bool is_whole_loop(const std::vector<Turn>& turns) {
  for (size_t i = 0; i < turns.size(); ++i) {
    const Turn& turn = turns[i];
    if (turn.expert != static_cast<int64_t>(i) || turn.expert_count != std::ssize(turns) ||
        (i > 0 && turn.total_before != turns[i - 1].sum->outputs[0]) ||
        !std::ranges::equal(turn.body, turns[0].body, [](const Node* a, const Node* b) { return do_the_same(*a, *b); }))
      return false;
  }
  return turns.size() > 1;
}

// Writes the one turn that stands for a loop's.
class RolledLoop {
 public:
  RolledLoop(const std::vector<Turn>& turns, Model& model, const Wiring& wiring)
      : turns_(turns), model_(model), wiring_(wiring), counterparts_(turns.size()) {}

  // Nothing if the turns differ in more than their weights.
  std::vector<Node> nodes() {
    const Turn& first = turns_[0];
    for (size_t place = 0; place < first.body.size(); ++place) {
      if (!add(place)) return {};
    }
    for (size_t i = 0; i < turns_.size(); ++i) {
      if (counterparts_[i][first.terms] != turns_[i].terms) return {};
    }
    Node& sum = nodes_.emplace_back(*turns_.back().sum);
    sum.inputs = {own_name(first.terms), first.total_before};
    sum.attributes = {{"experts", first.expert_count}};
    make_own(sum, "AddChoices", 2);
    return is_name_taken_ ? std::vector<Node>() : std::move(nodes_);
  }

 private:
  std::string own_name(const std::string& name) {
    std::string own = name.empty() ? name : name + " of every expert";
    is_name_taken_ |= wiring_.defines(own);
    return own;
  }

  // Weft's own operators get the choices as their last input.
  void make_own(Node& node, std::string type, size_t other_inputs) const {
    node.type = std::move(type);
    node.domain = kOwnDomain;
    node.opset = 1;
    node.inputs.resize(other_inputs);
    node.inputs.push_back(turns_[0].choices);
  }

  bool add(size_t place) {
    Node node = *turns_[0].body[place];
    for (size_t input = 0; input < node.inputs.size() && place > 0; ++input) {
      const std::optional<std::string> name = operand(place, input);
      if (!name) return false;
      node.inputs[input] = *name;
    }
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      for (size_t i = 0; i < turns_.size(); ++i)
        counterparts_[i][node.outputs[output]] = turns_[i].body[place]->outputs[output];
      node.outputs[output] = own_name(node.outputs[output]);
    }
    if (place == 0) {
      make_own(node, "ChoicePairs", 0);
    } else if (is_linear(node)) {
      make_own(node, node.type == "MatMulNBits" ? "ExpertMatMulNBits" : "ExpertGemm", 6);
    }
    nodes_.push_back(std::move(node));
    return true;
  }

  std::optional<std::string> operand(size_t place, size_t input) {
    const Node& node = *turns_[0].body[place];
    Names names;
    for (const Turn& turn : turns_) names.push_back(turn.body[place]->inputs[input]);
    const std::string& name = names[0];
    const bool is_inner = !name.empty() && counterparts_[0].contains(name);
    bool is_common = name.empty() || is_inner || !is_linear(node);
    for (size_t i = 0; i < names.size() && is_common; ++i)
      is_common = is_inner ? counterparts_[i][name] == names[i] : wiring_.are_alike(name, names[i]);
    if (is_common) return is_inner ? own_name(name) : name;

    // An Add after a layer gives its bias. MatMulNBits' fifth input reorders the depth.
    const bool is_bias = has_type(node, {"Add"}) && node.inputs.size() == 2 &&
                         wiring_.writer(node.inputs[1 - input], {"MatMul", "MatMulNBits"}) != nullptr;
    std::string stacked = own_name(format("{} for {}", name, node.outputs[0]));
    if (is_inner || !(is_bias || (is_linear(node) && input != 0 && input != 4)) || !stack(names, stacked))
      return std::nullopt;
    if (!is_bias) return stacked;
    Node& rows = nodes_.emplace_back(node);
    rows.inputs = {stacked};
    rows.outputs = {own_name(stacked)};
    make_own(rows, "ExpertBias", 1);
    return rows.outputs[0];
  }

  // Adds an initializer with the others along a new first axis.
  bool stack(const Names& names, const std::string& stacked) {
    std::vector<ir::HostTensor> tensors;
    std::vector<Weight> weights;
    for (const std::string& name : names) {
      const auto found = model_.initializers.find(name);
      if (found == model_.initializers.end()) return false;
      if (const auto* tensor = std::get_if<ir::HostTensor>(&found->second)) tensors.push_back(*tensor);
      if (const auto* slot = std::get_if<WeightSlot>(&found->second)) weights.push_back(model_.weights[slot->index]);
    }
    const bool is_small = weights.empty();
    for (const ir::HostTensor& tensor : is_small ? std::span(tensors) : std::span<ir::HostTensor>())
      weights.push_back({"", tensor.dtype(), tensor.shape()});
    Weight whole = weights[0];
    const auto is_alike = [&](const Weight& weight) {
      return weight.dtype == whole.dtype && weight.shape == whole.shape;
    };
    // Uploads start at whole words.
    if (weights.size() != names.size() || !std::ranges::all_of(weights, is_alike) || ir::bit_width(whole.dtype) < 8 ||
        (!is_small && size_in_bytes(whole) % 4 != 0) || is_name_taken_)
      return false;
    whole.shape.insert(whole.shape.begin(), std::ssize(names));
    if (is_small) {
      const ir::HostTensor data(whole.dtype, whole.shape);
      for (auto next = data.bytes().begin(); const ir::HostTensor& tensor : tensors)
        next = std::ranges::copy(tensor.bytes(), next).out;
      return model_.initializers.emplace(stacked, data).second;
    }
    whole.layers = std::move(weights);
    model_.weights.push_back(std::move(whole));
    return model_.initializers.emplace(stacked, WeightSlot{static_cast<uint32_t>(model_.weights.size() - 1)}).second;
  }

  const std::vector<Turn>& turns_;
  Model& model_;
  const Wiring& wiring_;
  std::vector<std::map<std::string, std::string>> counterparts_;  // Each turn's names for the first's values.
  std::vector<Node> nodes_;
  bool is_name_taken_ = false;
};

void note_reads(Node& node, NameSet& read) {
  read.insert(node.inputs.begin(), node.inputs.end());
  for (Graph* subgraph : subgraphs(node)) {
    for (Node& inner : subgraph->nodes) note_reads(inner, read);
    for (const ValueInfo& output : subgraph->outputs) read.insert(output.name);
  }
}

void drop_unused(Model& model) {
  NameSet read;
  for (const ValueInfo& output : model.graph.outputs) read.insert(output.name);
  std::vector<Node> nodes = std::exchange(model.graph.nodes, {});
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs,
                             [&](const std::string& name) { return !name.empty() && read.contains(name); }))
      continue;
    note_reads(model.graph.nodes.emplace_back(std::move(*node)), read);
  }
  std::ranges::reverse(model.graph.nodes);
  std::erase_if(model.initializers, [&](const auto& entry) { return !read.contains(entry.first); });

  std::vector<Weight> weights = std::exchange(model.weights, {});
  std::map<uint32_t, uint32_t> slots;
  for (auto& [name, initializer] : model.initializers) {
    auto* slot = std::get_if<WeightSlot>(&initializer);
    if (slot == nullptr) continue;
    const auto [place, is_new] = slots.try_emplace(slot->index, model.weights.size());
    if (is_new) model.weights.push_back(std::move(weights[slot->index]));
    slot->index = place->second;
  }
}

}  // namespace

void roll_up_expert_loops(Model& model) {
  const auto starts_turn = [](const Node& node) { return has_type(node, {"NonZero"}); };
  if (std::ranges::none_of(model.graph.nodes, starts_turn)) return;
  const Wiring wiring(model);
  std::map<std::string, std::vector<Turn>> loops;  // By their choices.
  for (const Node& node : model.graph.nodes) {
    if (std::optional<Turn> turn = starts_turn(node) ? Turn::from(node, wiring) : std::nullopt)
      loops[turn->choices].push_back(std::move(*turn));
  }
  if (loops.empty()) return;

  // Only the last total is replaced, so whatever else reads a turn keeps it.
  std::map<const Node*, std::vector<Node>> replacements;
  for (const auto& [choices, turns] : loops) {
    if (is_whole_loop(turns)) replacements[turns.back().sum] = RolledLoop(turns, model, wiring).nodes();
  }
  std::vector<Node> nodes;
  for (const Node& node : model.graph.nodes) {
    const auto found = replacements.find(&node);
    const bool is_replaced = found != replacements.end() && !found->second.empty();
    for (const Node& kept : is_replaced ? std::span(std::as_const(found->second)) : std::span(&node, 1))
      nodes.push_back(kept);
  }
  model.graph.nodes = std::move(nodes);
  drop_unused(model);
}

}  // namespace weft::onnx
