#include "ops/lowering/table.h"

#include <map>

#include "ops/families.h"

namespace weft::ops {
namespace {

using Name = std::pair<std::string_view, std::string_view>;  // Domain and type.
using Versions = std::map<int, const Operator*>;

const std::map<Name, Versions>& table() {
  static const std::map<Name, Versions> operators = [] {
    std::map<Name, Versions> found;
#define WEFT_LIST_FAMILY(name) name##_operators(),
    for (const Family family : std::initializer_list<Family>{WEFT_OPERATOR_FAMILIES(WEFT_LIST_FAMILY)}) {
      for (const Operator& row : family) {
        expect(found[{row.domain, row.type}].emplace(row.since, &row).second, "one row for each operator version");
      }
    }
#undef WEFT_LIST_FAMILY
    return found;
  }();
  return operators;
}

// A later opset may change what any operator means.
int newest_opset(std::string_view domain) { return domain.empty() ? 29 : 1; }

using Missing = std::map<std::string, std::vector<uint32_t>>;

void find_missing(const onnx::Graph& graph, Missing& missing) {
  for (const onnx::Node& node : graph.nodes) {
    if (find_operator(node) == nullptr) {
      const std::string name = node.domain.empty() ? node.type : node.domain + "." + node.type;
      const int newest = newest_opset(node.domain);
      const bool is_too_new = node.opset > newest && table().contains({node.domain, node.type});
      const std::string remedy = is_too_new ? format("; export with opset {} or lower", newest) : "";
      missing[format("{} (opset {}{})", quote(name), node.opset, remedy)].push_back(node.number);
    }
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute)) find_missing(**body, missing);
    }
  }
}

}  // namespace

std::vector<OperatorName> supported_operators() {
  std::vector<OperatorName> names;
  for (const auto& [name, versions] : table()) {
    if (name.first != kOwnDomain) names.push_back({name.first, name.second, versions.begin()->first});
  }
  return names;
}

const Operator* find_operator(const onnx::Node& node) {
  const auto versions = table().find({node.domain, node.type});
  if (versions == table().end() || node.opset > newest_opset(node.domain)) return nullptr;
  const auto later = versions->second.upper_bound(node.opset);
  return later == versions->second.begin() ? nullptr : std::prev(later)->second;
}

void check_operators(const onnx::Model& model) {
  Missing missing;
  find_missing(model.graph, missing);
  if (missing.empty()) return;
  std::string list;
  for (const auto& [name, nodes] : missing) {
    list += format("\n  {} in node {}", name, quote(model.node_labels[nodes.front()]));
    if (nodes.size() > 1) list += format(" and {} more", nodes.size() - 1);
  }
  unsupported("the model uses unsupported operators:{}\nexport it without them; `weft ops` lists the supported ones",
              list);
}

}  // namespace weft::ops
