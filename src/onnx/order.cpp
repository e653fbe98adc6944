#include "onnx/order.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace weft::onnx {
namespace {

// For each node, the nodes whose results it reads.
using Dependencies = std::vector<std::vector<size_t>>;

// Depth first from each node in turn, so that a sorted graph keeps its order.
std::vector<size_t> sorted(const std::vector<Node>& nodes, const Dependencies& dependencies) {
  enum class State : uint8_t { unseen, open, placed };
  struct Visit {
    size_t node, next_dependency;
  };
  std::vector<State> states(nodes.size(), State::unseen);
  std::vector<size_t> order;
  std::vector<Visit> path;
  const auto enter = [&](size_t node) {
    if (states[node] == State::open) {
      invalid("the node {} depends on its own result; export the model again without the cycle",
              quote(label(nodes[node])));
    }
    if (states[node] == State::placed) return;
    states[node] = State::open;
    path.push_back({node, 0});
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      if (visit.next_dependency < dependencies[visit.node].size()) {
        enter(dependencies[visit.node][visit.next_dependency++]);
      } else {
        states[visit.node] = State::placed;
        order.push_back(visit.node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

std::string label(const Node& node) {
  if (!node.name.empty()) return node.name;
  return node.outputs.empty() ? node.type : format("{} -> {}", node.type, node.outputs[0]);
}

std::vector<Graph*> subgraphs(Node& node) {
  std::vector<Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    // The reader made it mutable, and is its only owner so far.
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute))
      graphs.push_back(const_cast<Graph*>(graph->get()));
  }
  return graphs;
}

std::vector<std::string> order_nodes(Graph& graph) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::unordered_map<std::string, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::set<std::string> captures;
    for (Graph* subgraph : subgraphs(nodes[i])) {
      for (std::string& name : order_nodes(*subgraph)) captures.insert(std::move(name));
    }
    nodes[i].captures.assign(captures.begin(), captures.end());
    for (const std::string& name : nodes[i].outputs) producers[name] = i;
  }
  producers.erase("");

  const auto for_each_read = [&](size_t node, const auto& visit) {
    for (const std::string& name : nodes[node].inputs) visit(name);
    for (const std::string& name : nodes[node].captures) visit(name);
  };
  Dependencies dependencies(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for_each_read(i, [&](const std::string& name) {
      if (const auto producer = producers.find(name); producer != producers.end())
        dependencies[i].push_back(producer->second);
    });
  }

  std::vector<bool> needed(nodes.size());
  std::set<std::string> free_names;
  const auto need = [&](const std::string& name) {
    if (const auto producer = producers.find(name); producer != producers.end()) {
      needed[producer->second] = true;
    } else if (!name.empty()) {
      free_names.insert(name);
    }
  };
  for (const ValueInfo& output : graph.outputs) need(output.name);
  const std::vector<size_t> order = sorted(nodes, dependencies);
  std::for_each(order.rbegin(), order.rend(), [&](size_t node) {
    if (needed[node]) for_each_read(node, need);
  });
  for (const size_t node : order) {
    if (needed[node]) graph.nodes.push_back(std::move(nodes[node]));
  }
  for (const ValueInfo& input : graph.inputs) free_names.erase(input.name);
  return {free_names.begin(), free_names.end()};
}

}  // namespace weft::onnx
