#include "onnx/state.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace weft::onnx {
namespace {

// An operator's output that continues one of its inputs.
struct Port {
  std::string_view type, domain;
  size_t input, output;
  bool appends;
};

constexpr std::string_view kMicrosoft = "com.microsoft";
constexpr Port kPorts[] = {
    {"Concat", "", 0, 0, true},
    {"Attention", "", 4, 1, true},
    {"Attention", "", 5, 2, true},
    {"GroupQueryAttention", kMicrosoft, 3, 1, true},
    {"GroupQueryAttention", kMicrosoft, 4, 2, true},
    {"MultiHeadAttention", kMicrosoft, 6, 1, true},
    {"MultiHeadAttention", kMicrosoft, 7, 2, true},
    {"RNN", "", 5, 1, false},
    {"GRU", "", 5, 1, false},
    {"LSTM", "", 5, 1, false},
    {"LSTM", "", 6, 2, false},
};

// The output that exporters pair with this input, or "". A cache of the encoder's keys is computed once, and no state.
std::string present_of(std::string input) {
  if (input.find("encoder") != std::string::npos) return "";
  for (const std::string_view past : {"past_key_values", "past"}) {
    if (const size_t at = input.find(past); at != std::string::npos) return input.replace(at, past.size(), "present");
  }
  return "";
}

bool may_grow(const ValueInfo& input) {
  return !input.shape || (input.shape->size() >= 3 && input.shape->end()[-2].size < 0);
}

int64_t integer_or_zero(const Node& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  const int64_t* value = found == node.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return value == nullptr ? 0 : *value;
}

bool slides(const Node& node) { return integer_or_zero(node, "sliding_window_cache") != 0; }

// Sliding caches share the name of their length, so all get room for the widest window.
int64_t widest_window(const Graph& graph) {
  int64_t widest = 1;
  for (const Node& node : graph.nodes) {
    if (slides(node)) widest = std::max(widest, integer_or_zero(node, "local_window_size"));
  }
  return widest;
}

}  // namespace

std::vector<State> find_states(const Graph& graph) {
  std::set<std::string_view> read;
  for (const Node& node : graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());

  // By the name of a value, the state that it would be as an output.
  std::unordered_map<std::string, State> carried;
  std::unordered_map<std::string_view, size_t> inputs;
  for (size_t i = 0; i < graph.inputs.size(); ++i) inputs[graph.inputs[i].name] = i;
  const int64_t window = widest_window(graph);
  for (const Node& node : graph.nodes) {
    if (node.type == "Identity" && !node.inputs.empty() && !node.outputs.empty() && carried.contains(node.inputs[0]))
      carried.emplace(node.outputs[0], carried.at(node.inputs[0]));
    for (const auto& [type, domain, from, to, appends] : kPorts) {
      if (node.type != type || node.domain != domain || from >= node.inputs.size() || to >= node.outputs.size())
        continue;
      const auto input = inputs.find(node.inputs[from]);
      if (input == inputs.end()) continue;
      const bool grows = appends && !slides(node) && may_grow(graph.inputs[input->second]);
      // Any model may end by joining an input with something. Attention goes on to read the result.
      if (type != "Concat" || (grows && read.contains(node.outputs[to])))
        carried.emplace(node.outputs[to], State{input->second, 0, grows, slides(node) ? window : 0});
    }
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    carried.emplace(present_of(graph.inputs[i].name), State{i, 0, may_grow(graph.inputs[i])});

  std::vector<State> states;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const auto found = carried.find(graph.outputs[i].name);
    if (found != carried.end() && !found->first.empty())
      states.push_back({found->second.input, i, found->second.grows, found->second.window});
  }
  return states;
}

}  // namespace weft::onnx
