#include "onnx/channel_blocks.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace weft::onnx {
namespace {

// With AVX-512 and on ARM a block is wide, and elsewhere narrow.
constexpr int64_t kNarrowBlock = 8, kWideBlock = 16;

ir::Extents initializer_shape(const Model& model, const std::string& name) {
  const auto found = model.initializers.find(name);
  if (found == model.initializers.end()) return {};
  const auto* tensor = std::get_if<ir::HostTensor>(&found->second);
  return tensor != nullptr ? tensor->shape() : model.weights[std::get<WeightSlot>(found->second).index].shape;
}

// The last entry of a constant shape of five axes, or 0.
int64_t exposed_block(const Model& model, const std::string& name) {
  if (initializer_shape(model, name) != ir::Extents{5}) return 0;
  const auto* shape = std::get_if<ir::HostTensor>(&model.initializers.find(name)->second);
  return shape != nullptr ? shape->integer(4) : 0;
}

bool was_padded_to_wide_blocks(const Node& reorder, int64_t padded) {
  const auto found = reorder.attributes.find("channels");
  const int64_t* channels = found != reorder.attributes.end() ? std::get_if<int64_t>(&found->second) : nullptr;
  return channels != nullptr && *channels <= padded - kNarrowBlock;
}

}  // namespace

void resolve_channel_blocks(Model& model) {
  std::unordered_map<std::string, int64_t> blocked;  // The padded count of each value's channels, or 0 if unknown.
  std::set<int64_t> proven;
  bool has_filters = false;
  for (Node& node : model.graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty() || node.outputs[0].empty()) continue;
    const bool is_blocked_operator = node.domain == kBlockedDomain;
    auto source = blocked.find(node.inputs[0]);
    for (size_t i = 1; !is_blocked_operator && source == blocked.end() && i < node.inputs.size(); ++i)
      source = blocked.find(node.inputs[i]);
    if (!is_blocked_operator && source == blocked.end()) continue;
    int64_t channels = source != blocked.end() && node.type != "Concat" ? source->second : 0;
    if (is_blocked_operator && node.type == "ReorderOutput") {
      if (was_padded_to_wide_blocks(node, channels)) proven.insert(kWideBlock);
      continue;
    }
    if (is_blocked_operator && node.type == "Conv" && node.inputs.size() > 1) {
      has_filters = true;
      const ir::Extents filters = initializer_shape(model, node.inputs[1]);
      channels = filters.size() == 4 ? filters[0] : 0;
      const int64_t inputs = filters.size() == 4 ? filters[1] : 0;
      // Only an input of less than a block is read in plain order.
      const bool is_plain = source == blocked.end();
      if (is_plain && inputs >= kNarrowBlock) proven.insert(kWideBlock);
      if (channels % kWideBlock != 0 || (!is_plain && inputs % kWideBlock == kNarrowBlock)) proven.insert(kNarrowBlock);
    } else if (node.type == "Reshape" && node.inputs.size() == 2) {
      if (const int64_t block = exposed_block(model, node.inputs[1]); block > 0) proven.insert(block);
      node.type = "Identity";
      node.inputs.pop_back();
      node.attributes.clear();
    }
    blocked[node.outputs[0]] = channels;
  }
  if (!has_filters) proven = {kNarrowBlock};  // Only filters are stored by blocks, so any size will do.
  if (proven.size() != 1) return;
  for (Node& node : model.graph.nodes) {
    if (node.domain == kBlockedDomain && (node.type == "Conv" || node.type == "ReorderInput"))
      node.attributes["block_size"] = *proven.begin();
  }
}

}  // namespace weft::onnx
