#include "onnx/model.h"

#include <unordered_map>

#include "onnx/angles.h"
#include "onnx/channel_blocks.h"
#include "onnx/graph_reader.h"
#include "onnx/order.h"
#include "onnx/skim.h"
#include "onnx/tensors.h"
#include "onnx/weight_files.h"

namespace weft::onnx {
namespace {

// Enough for anything that decides a shape. Reading no more lets most graphs be assessed without their external data.
constexpr uint64_t kMaxExternalConstantBytes = 512;

// Turns the constants that a graph uses into the model's initializers.
class InitializerReader {
 public:
  explicit InitializerReader(Model& model) : model_(model) {}

  // A tensor in a function is read once, however often the function is called. One in external data is empty until
  // `fill`.
  Initializer read(const Message& proto) {
    if (const auto known = by_offset_.find(proto.offset); known != by_offset_.end()) return known->second;
    std::variant<ir::HostTensor, Weight> stored = parse_stored_tensor(proto);
    Initializer initializer;
    if (const auto* tensor = std::get_if<ir::HostTensor>(&stored)) {
      initializer = *tensor;
    } else if (const Weight& weight = std::get<Weight>(stored); size_in_bytes(weight) <= kMaxExternalConstantBytes) {
      const ir::HostTensor data(weight.dtype, weight.shape);
      if (data.size() > 0) unfilled_.emplace_back(weight, data);
      initializer = data;
    } else {
      initializer = WeightSlot{static_cast<uint32_t>(model_.weights.size())};
      model_.weights.push_back(weight);
    }
    by_offset_.emplace(proto.offset, initializer);
    return initializer;
  }

  Task<> fill(Files& files) {
    std::vector<const Weight*> stored;
    for (const auto& constant : unfilled_) stored.push_back(&constant.first);
    WeightFiles located;
    const std::vector<FileRange> ranges = co_await located.foresee(stored, files, Urgency::at_once);
    for (size_t i = 0; i < ranges.size(); ++i) co_await files.read(ranges[i], unfilled_[i].second.bytes().data());
  }

 private:
  Model& model_;
  std::unordered_map<uint64_t, Initializer> by_offset_;
  std::vector<std::pair<Weight, ir::HostTensor>> unfilled_;
};

// Replaces each Identity of a constant by that constant, and numbers the nodes that remain.
void settle_nodes(Graph& graph, RawGraph& raw, Model& model) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool is_identity = node.type == "Identity" && node.domain.empty() && node.attributes.empty();
    if (is_identity && node.inputs.size() == 1 && node.outputs.size() == 1 && raw.constants.contains(node.inputs[0])) {
      raw.constants.emplace(node.outputs[0], raw.constants.at(node.inputs[0]));
      continue;
    }
    node.number = static_cast<uint32_t>(model.node_labels.size());
    model.node_labels.push_back(label(node));
    for (Graph* subgraph : subgraphs(node)) settle_nodes(*subgraph, raw, model);
    std::erase_if(node.captures, [&](const std::string& name) { return raw.constants.contains(name); });
    graph.nodes.push_back(std::move(node));
  }
}

void collect_reads(Graph& graph, std::vector<std::string>& names) {
  for (Node& node : graph.nodes) {
    names.insert(names.end(), node.inputs.begin(), node.inputs.end());
    for (Graph* subgraph : subgraphs(node)) collect_reads(*subgraph, names);
  }
  for (const ValueInfo& output : graph.outputs) names.push_back(output.name);
}

Task<Model> read_file(Files& files, FileRange file) {
  const SparseBytes bytes = co_await skim(files, file);
  RawGraph raw = read_graph({&bytes, 0, file.length});
  raw.constants.erase("");
  Model model;
  model.graph = std::move(raw.graph);
  order_nodes(model.graph);
  settle_nodes(model.graph, raw, model);

  std::vector<std::string> reads;
  collect_reads(model.graph, reads);
  InitializerReader reader(model);
  for (const std::string& name : reads) {
    const auto constant = raw.constants.find(name);
    if (constant == raw.constants.end()) continue;
    if (const Message* proto = std::get_if<Message>(&constant->second)) {
      model.initializers.emplace(name, reader.read(*proto));
    } else {
      model.initializers.emplace(name, std::get<ir::HostTensor>(constant->second));
    }
  }
  co_await reader.fill(files);
  resolve_channel_blocks(model);
  restore_spectrum_angles(model);
  co_return model;
}

}  // namespace

std::string dim_name(const ValueInfo& value, size_t axis) {
  const std::string& name = (*value.shape)[axis].name;
  return name.empty() ? format("{}[{}]", value.name, axis) : name;
}

Task<Model> read_model(Files& files) {
  const FileRange file = co_await files.open("");
  try {
    co_return co_await read_file(files, file);
  } catch (const Error& error) {
    throw Error(error.kind(), format("cannot load {}: {}", files.name(), error.what()));
  }
}

}  // namespace weft::onnx
