#include "ort/regions.h"

#include <algorithm>
#include <set>

#include "onnx/memory_files.h"
#include "ops/lowering/table.h"
#include "runtime/feeds.h"

namespace weft::ort {
namespace {

using NodeIds = std::set<size_t>;

// Within a subgraph, sequences never cross to ONNX Runtime.
bool has_usable_type(Ort::ConstValueInfo value, bool may_be_sequence) {
  if (value == nullptr) return true;
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR)
    return may_be_sequence && type != nullptr && type.GetONNXType() == ONNX_TYPE_SEQUENCE;
  return ir::dtype_numbered(type.GetTensorTypeAndShapeInfo().GetElementType()).has_value();
}

bool is_known(Ort::ConstNode node, const std::vector<Ort::OperatorSet>& opsets, bool is_nested) {
  onnx::Node named{.type = node.GetOperatorType(), .domain = node.GetDomain()};
  const auto opset = std::ranges::find(opsets, named.domain, &Ort::OperatorSet::domain);
  named.opset = opset != opsets.end() ? static_cast<int>(opset->version) : node.GetSinceVersion();
  const auto is_usable = [&](Ort::ConstValueInfo value) { return has_usable_type(value, is_nested); };
  const auto is_known_inside = [&](const Ort::AttrNameSubgraph& body) {
    return std::ranges::all_of(body.sub_graph.GetNodes(), [&](auto inner) { return is_known(inner, opsets, true); });
  };
  return ops::find_operator(named) != nullptr && std::ranges::all_of(values_read_by(node), is_usable) &&
         std::ranges::all_of(node.GetOutputs(), is_usable) && std::ranges::all_of(node.GetSubgraphs(), is_known_inside);
}

// Every value that the nodes make counts as an output, so that the reader drops none of them.
Region open_ended(std::vector<Ort::ConstNode> nodes) {
  Region region{std::move(nodes)};
  std::set<std::string> known;
  for (const Ort::ConstNode node : region.nodes) {
    for (const Ort::ConstValueInfo value : values_read_by(node)) {
      if (!value.IsConstantInitializer() && known.insert(value.GetName()).second) region.inputs.push_back(value);
    }
    for (const Ort::ConstValueInfo value : node.GetOutputs()) {
      if (value != nullptr && known.insert(value.GetName()).second) region.outputs.push_back(value);
    }
  }
  return region;
}

// Lowers the nodes for guessed sizes, to find those with an attribute or a form that Weft lacks.
NodeIds refused_nodes(const Region& region, const std::vector<Ort::OperatorSet>& opsets) {
  const WrittenModel written(region, opsets, true);
  onnx::MemoryFiles files(written.bytes());
  for (size_t i = 0; i < written.weights().size(); ++i) files.borrow(std::to_string(i), written.weights()[i]);
  const onnx::Model model = onnx::read_model(files).wait();
  const runtime::InputTable inputs(model.graph.inputs);
  const std::optional<runtime::StageValues> guessed = inputs.guess({});
  NodeIds refused;
  if (!guessed) return refused;
  const auto note_refusal = [&](const onnx::Node& node, const Error& error) {
    if (error.kind() == ErrorKind::unsupported || error.code() == ErrorCode::malformed_node)
      refused.insert(std::stoul(node.name));
  };
  ops::lower(model, ops::entry_stage(model.graph), runtime::arguments_of(*guessed), {.on_node_error = note_refusal})
      .wait();
  return refused;
}

}  // namespace

std::vector<std::vector<Ort::ConstNode>> find_regions(Ort::ConstGraph graph) {
  const std::vector<Ort::OperatorSet> opsets = graph.GetOperatorSets();
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();  // Inputs first.
  std::vector<Ort::ConstNode> known;
  std::ranges::copy_if(nodes, std::back_inserter(known),
                       [&](Ort::ConstNode node) { return node.GetEpName().empty() && is_known(node, opsets, false); });
  if (known.empty()) return {};
  NodeIds taken;
  for (const Ort::ConstNode node : known) taken.insert(node.GetId());
  for (const size_t id : refused_nodes(open_ended(known), opsets)) taken.erase(id);

  // A node's turn is even if Weft takes it, and no earlier than those of its inputs.
  std::map<std::string, size_t> turn_of_value;
  std::map<size_t, std::vector<Ort::ConstNode>> by_turn;
  for (const Ort::ConstNode node : nodes) {
    size_t turn = 0;
    for (const Ort::ConstValueInfo value : values_read_by(node)) turn = std::max(turn, turn_of_value[value.GetName()]);
    if ((turn % 2 == 0) != taken.contains(node.GetId())) ++turn;
    for (const Ort::ConstValueInfo value : node.GetOutputs()) {
      if (value != nullptr) turn_of_value[value.GetName()] = turn;
    }
    if (turn % 2 == 0) by_turn[turn].push_back(node);
  }
  std::vector<std::vector<Ort::ConstNode>> regions;
  for (auto& entry : by_turn) regions.push_back(std::move(entry.second));
  return regions;
}

}  // namespace weft::ort
