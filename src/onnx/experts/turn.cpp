#include "onnx/experts/turn.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace weft::onnx {
namespace {

using Integers = std::vector<int64_t>;
using ValueSet = std::set<std::string>;

constexpr size_t kMostBodyNodes = 128;

bool has_permutation(const Node* transpose, const Integers& order) {
  if (transpose == nullptr) return false;
  const auto found = transpose->attributes.find("perm");
  const Integers* given = found != transpose->attributes.end() ? std::get_if<Integers>(&found->second) : nullptr;
  return given != nullptr && *given == order;
}

// The choices and the number of experts behind a one-hot tensor of [tokens, k, experts].
std::optional<Turn> decode_one_hot(const std::string& value, const Wiring& wiring) {
  const Node* node = wiring.writer(value, {"OneHot", "Equal"}, {"Cast"});
  const std::optional<Integers> second = node != nullptr ? wiring.constant(*node, 1) : std::nullopt;
  if (!second) return std::nullopt;
  if (node->type == "OneHot") {
    if (second->size() != 1 || wiring.constant(*node, 2) != Integers{0, 1} ||
        integer_attribute(*node, "axis", -1) != -1)
      return std::nullopt;
    return Turn{.choices = node->inputs[0], .expert_count = second->front()};
  }
  Integers experts(second->size());
  std::iota(experts.begin(), experts.end(), 0);
  const Node* column = wiring.writer(node->inputs[0], {"Unsqueeze"});
  if (*second != experts || column == nullptr || wiring.constant(*column, 1) != Integers{-1}) return std::nullopt;
  return Turn{.choices = column->inputs[0], .expert_count = std::ssize(experts)};
}

// The nodes that depend on the NonZero, in the graph's order. Scatters end it.
std::set<const Node*> nodes_after(const Node& non_zero, const Wiring& wiring) {
  std::set<const Node*> found = {&non_zero};
  for (auto node = found.begin(); node != found.end() && found.size() <= kMostBodyNodes; ++node) {
    if (has_type(**node, {"ScatterElements", "ScatterND"})) continue;
    for (const std::string& name : (*node)->outputs) {
      const std::vector<const Node*>& readers = wiring.readers(name);
      if (readers.size() > kMostBodyNodes) return {};
      found.insert(readers.begin(), readers.end());
    }
  }
  return found.size() <= kMostBodyNodes ? found : std::set<const Node*>();
}

// Whether a scatter's indices are the tokens of the NonZero's pairs, as a column.
bool scatters_to_tokens(const Node& scatter, const Node& non_zero, const Wiring& wiring) {
  const Node* column = wiring.writer(scatter.inputs[1], {"Unsqueeze"}, {"Expand", "Cast"});
  if (column == nullptr || (wiring.constant(*column, 1) != Integers{1} && wiring.constant(*column, 1) != Integers{-1}))
    return false;
  const Node* vector = wiring.writer(column->inputs[0], {"Squeeze"});
  const Node* cut = vector != nullptr ? wiring.writer(vector->inputs[0], {"Split", "Slice"}) : nullptr;
  const Node* pairs = cut != nullptr ? wiring.writer(cut->inputs[0], {"Transpose"}) : nullptr;
  if (!has_permutation(pairs, {1, 0}) || pairs->inputs[0] != non_zero.outputs[0]) return false;
  if (cut->type == "Slice") return cut->inputs.size() == 4 && wiring.constant(*cut, 1) == Integers{1};
  return cut->outputs.size() == 2 && cut->outputs[1] == vector->inputs[0];
}

// Finds what the scatter adds to which total. Older exporters scatter into zeros, and add those.
bool decode_sum(const Node& scatter, const Wiring& wiring, Turn& turn) {
  if (scatter.inputs.size() != 3 || integer_attribute(scatter, "axis", 0) != 0) return false;
  const Node* spread = wiring.writer(scatter.inputs[2], {"Expand"});
  turn.terms = spread != nullptr ? spread->inputs[0] : scatter.inputs[2];
  if (const auto reduction = scatter.attributes.find("reduction"); reduction != scatter.attributes.end()) {
    const std::string* how = std::get_if<std::string>(&reduction->second);
    turn.total_before = scatter.inputs[0];
    turn.sum = &scatter;
    return how != nullptr && *how == "add";
  }
  const Node* zeros = wiring.writer(scatter.inputs[0], {"ConstantOfShape"});
  const std::vector<const Node*>& readers = wiring.readers(scatter.outputs[0]);
  if (zeros == nullptr || readers.size() != 1 || !has_type(*readers[0], {"Add"}) || readers[0]->inputs.size() != 2)
    return false;
  turn.sum = readers[0];
  turn.total_before = turn.sum->inputs[turn.sum->inputs[0] == scatter.outputs[0] ? 1 : 0];
  return std::ranges::all_of(zeros->attributes, [](const auto& attribute) {
    const auto* fill = std::get_if<ir::HostTensor>(&attribute.second);
    return fill != nullptr && fill->size() == 1 && fill->bits(0) == 0;
  });
}

// Whether a node that reads `rows` treats each on its own. `sizes` count them, and may only give shapes.
bool keeps_rows_apart(const Node& node, const ValueSet& rows, const ValueSet& sizes, const Wiring& wiring) {
  const auto others = std::span(node.inputs).subspan(std::min<size_t>(node.inputs.size(), 1));
  const auto is_rows = [&](const std::string& name) { return rows.contains(name); };
  if (has_type(node, {"Reshape", "Expand"})) return std::ranges::none_of(others, is_rows) && is_rows(node.inputs[0]);
  if (std::ranges::any_of(node.inputs, [&](const std::string& name) { return sizes.contains(name); })) return false;
  if (has_type(node, {"Add", "Sub", "Mul", "Div", "Pow", "Clip", "Cast", "Sigmoid", "Tanh", "Relu", "Erf", "Gelu",
                      "FastGelu", "QuickGelu"}))
    return true;
  if (has_type(node, {"Gather", "GatherND"}))
    return !is_rows(node.inputs[0]) && integer_attribute(node, "batch_dims", 0) == 0;
  if (has_type(node, {"Concat"})) {
    return integer_attribute(node, "axis", 0) == -1 && std::ranges::all_of(node.inputs, [&](const std::string& name) {
             return wiring.writer(name, {"Unsqueeze"});
           });
  }
  if (node.inputs.empty() || std::ranges::any_of(others, is_rows)) return false;
  if (has_type(node, {"Transpose"})) return wiring.writer(node.inputs[0], {"NonZero", "GatherND"}) != nullptr;
  if (!has_type(node, {"Split", "Slice"})) return is_linear(node) || has_type(node, {"Squeeze", "Unsqueeze"});
  const Integers axes = node.type == "Split" ? Integers{integer_attribute(node, "axis", 0)}
                                             : wiring.constant(node, 3).value_or(Integers());
  const bool is_matrix = wiring.writer(node.inputs[0], {"MatMul", "Gemm", "MatMulNBits"}) != nullptr ||
                         has_permutation(wiring.writer(node.inputs[0], {"Transpose"}), {1, 0});
  return is_matrix && (axes == Integers{1} || axes == Integers{-1});
}

bool is_row_by_row(const std::vector<const Node*>& body, const Wiring& wiring) {
  ValueSet rows = {body[0]->outputs[0]}, sizes;
  for (const Node* node : std::span(body).subspan(1)) {
    const bool counts = has_type(*node, {"Shape"}) || std::ranges::none_of(node->inputs, [&](const std::string& name) {
                          return rows.contains(name);
                        });
    if (counts ? !has_type(*node, {"Shape", "Gather", "Unsqueeze", "Concat"})
               : !keeps_rows_apart(*node, rows, sizes, wiring))
      return false;
    (counts ? sizes : rows).insert(node->outputs.begin(), node->outputs.end());
  }
  return true;
}

}  // namespace

bool is_linear(const Node& node) {
  const auto scales = [](const auto& attribute) {
    const float* factor = std::get_if<float>(&attribute.second);
    return factor != nullptr && *factor != 1;
  };
  return has_type(node, {"MatMul", "Gemm", "MatMulNBits"}) && integer_attribute(node, "transA", 0) == 0 &&
         std::ranges::none_of(node.attributes, scales);
}

std::optional<Turn> Turn::from(const Node& non_zero, const Wiring& wiring) {
  const Node* pick = wiring.writer(non_zero.inputs[0], {"Gather"}, {"Cast"});
  const Node* by_expert = pick != nullptr ? wiring.writer(pick->inputs[0], {"Transpose"}, {"Cast"}) : nullptr;
  if (!has_permutation(by_expert, {2, 1, 0}) || integer_attribute(*pick, "axis", 0) != 0) return std::nullopt;
  const std::optional<Integers> expert = wiring.constant(*pick, 1);
  std::optional<Turn> turn = decode_one_hot(by_expert->inputs[0], wiring);
  if (!turn || !expert || expert->size() != 1) return std::nullopt;
  turn->expert = expert->front();
  // No token chooses an expert twice, so a scatter that replaces loses nothing.
  const Node* top = wiring.writer(turn->choices, {"TopK"});
  if (top == nullptr || std::abs(integer_attribute(*top, "axis", -1)) != 1 || top->outputs.back() != turn->choices)
    return std::nullopt;

  const std::set<const Node*> after = nodes_after(non_zero, wiring);
  const auto scatter =
      std::ranges::find_if(after, [](const Node* node) { return has_type(*node, {"ScatterElements", "ScatterND"}); });
  if (scatter == after.end() || !decode_sum(**scatter, wiring, *turn) ||
      !scatters_to_tokens(**scatter, non_zero, wiring))
    return std::nullopt;
  ValueSet needed = {turn->terms};
  for (auto node = after.rbegin(); node != after.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, [&](const std::string& name) { return needed.contains(name); }))
      continue;
    needed.insert((*node)->inputs.begin(), (*node)->inputs.end());
    turn->body.insert(turn->body.begin(), *node);
  }
  return !turn->body.empty() && turn->body[0] == &non_zero && is_row_by_row(turn->body, wiring) ? turn : std::nullopt;
}

}  // namespace weft::onnx
