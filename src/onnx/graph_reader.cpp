#include "onnx/graph_reader.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "onnx/schema.h"
#include "onnx/tensors.h"

namespace weft::onnx {
namespace {

using ir::DType;
using ir::HostTensor;
using Opsets = std::unordered_map<std::string, int>;

// Functions that call each other twice over grow exponentially when inlined, and a sparse tensor of any size takes a
// few bytes of file.
constexpr uint64_t kMaxExpandedBytes = 1 << 30;

struct Scope;

// An AttributeProto, and the scope in which any subgraph of it was written.
struct WrittenAttribute {
  Message proto;
  const Scope* scope;
};
using WrittenAttributes = std::map<std::string, WrittenAttribute>;

// A graph, or one call of a function.
struct Scope {
  const Scope* outer;
  const Opsets* opsets;
  const WrittenAttributes* arguments;  // Of the enclosing call.
  std::string label_prefix;
  std::unordered_map<std::string, std::string> unique_names{};

  std::string resolve(const std::string& name, std::string_view reader) const {
    if (name.empty()) return name;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->unique_names.find(name); found != scope->unique_names.end()) return found->second;
    }
    invalid("{} reads {}, which nothing defines; export the model again", quote(reader), quote(name));
  }
};

std::string domain_of(const Message& proto, uint32_t field) {
  std::string domain = proto.text(field);
  return domain == "ai.onnx" ? "" : domain;
}

Opsets with_imports(Opsets opsets, const std::vector<Message>& imports) {
  for (const Message& entry : imports) {
    const int64_t version = std::clamp<int64_t>(entry.integer(OperatorSetIdProto::version), 0, INT32_MAX);
    opsets[domain_of(entry, OperatorSetIdProto::domain)] = static_cast<int>(version);
  }
  return opsets;
}

// The field that holds an attribute's value. The oldest files declare no type, and some writers leave out zeros.
uint32_t value_field(const Message& attribute) {
  for (const Field& field : attribute) {
    const bool is_plain = field.number >= AttributeProto::f && field.number <= AttributeProto::strings;
    if (is_plain || field.number == AttributeProto::sparse_tensor) {
      if (attribute.integer(AttributeProto::type) == 0 || !is_plain) return field.number;
      break;
    }
  }
  // Types 1 to 8 are numbered in the order of their fields.
  const int64_t type = attribute.integer(AttributeProto::type);
  return type >= 1 && type <= 8 ? AttributeProto::f + static_cast<uint32_t>(type - 1) : 0;
}

template <class T>
Attribute list_attribute(std::vector<T> items) {
  return items.empty() ? Attribute() : Attribute(std::move(items));
}

WrittenAttributes written_attributes(const Message& node, const Scope& scope) {
  WrittenAttributes attributes;
  for (const Message& proto : node.messages(NodeProto::attribute)) {
    const std::string name = proto.text(AttributeProto::name);
    if (name.starts_with("__")) continue;  // A tool's private note.
    const std::string reference = proto.text(AttributeProto::ref_attr_name);
    if (reference.empty()) {
      attributes[name] = {proto, &scope};
    } else if (scope.arguments != nullptr && scope.arguments->contains(reference)) {
      attributes[name] = scope.arguments->at(reference);
    }
  }
  return attributes;
}

class GraphReader {
 public:
  RawGraph read(const Message& model) {
    if (!model.find(ModelProto::graph)) invalid("the file holds no graph; check that it is a whole ONNX model");
    opsets_ = with_imports({}, model.messages(ModelProto::opset_import));
    if (opsets_.empty() && model.integer(ModelProto::ir_version) >= 3) {
      invalid("the file names no opset, so it is probably truncated; download or export it again");
    }
    for (const Message& function : model.messages(ModelProto::functions)) {
      functions_[{domain_of(function, FunctionProto::domain), function.text(FunctionProto::name),
                  function.text(FunctionProto::overload)}] = function;
    }
    result_.graph = read_graph(model.message(ModelProto::graph), {nullptr, &opsets_, nullptr, ""}, 0);
    return std::move(result_);
  }

 private:
  // A scope defines all its names before any inner one does, so the main graph's names stay as they are.
  const std::string& define(Scope& scope, const std::string& name) {
    const auto [place, is_new] = scope.unique_names.try_emplace(name, name);
    if (!is_new) invalid("{} is defined twice; export the model again", quote(name));
    while (!taken_names_.insert(place->second).second) place->second = format("{}#{}", name, ++renamed_count_);
    return place->second;
  }

  void count_expansion(uint64_t bytes) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > kMaxExpandedBytes) {
      unsupported("the model's functions and sparse tensors take over {} when expanded; export it without them",
                  format_bytes(kMaxExpandedBytes));
    }
  }

  HostTensor read_sparse(const Message& proto) {
    HostTensor dense = parse_sparse_tensor(proto);
    count_expansion(dense.bytes().size());
    return dense;
  }

  Graph read_graph(const Message& proto, Scope scope, size_t depth) {
    const auto define_constant = [&](const std::string& name, auto value) {
      result_.constants[scope.unique_names.contains(name) ? scope.unique_names[name] : define(scope, name)] = value;
    };
    for (const Message& tensor : proto.messages(GraphProto::initializer)) {
      define_constant(tensor.text(TensorProto::name), tensor);
    }
    for (const Message& tensor : proto.messages(GraphProto::sparse_initializer)) {
      define_constant(tensor.message(SparseTensorProto::values).text(TensorProto::name), read_sparse(tensor));
    }
    Graph graph;
    for (const Message& input : proto.messages(GraphProto::input)) {
      const auto known = scope.unique_names.find(input.text(ValueInfoProto::name));
      if (known != scope.unique_names.end() && result_.constants.contains(known->second)) continue;
      ValueInfo& info = graph.inputs.emplace_back(parse_value_info(input));
      info.name = define(scope, info.name);
    }
    read_nodes(proto.messages(GraphProto::node), scope, {}, graph, depth);
    for (const Message& output : proto.messages(GraphProto::output)) {
      ValueInfo& info = graph.outputs.emplace_back(parse_value_info(output));
      if (info.name.empty()) invalid("a graph has an output with no name; export the model again");
      info.name = scope.resolve(info.name, "the graph's output");
    }
    return graph;
  }

  // `results` gives the names that the caller of a function has for values defined here.
  void read_nodes(const std::vector<Message>& nodes, Scope& scope, const std::map<std::string, std::string>& results,
                  Graph& graph, size_t depth) {
    if (depth > kMaxNesting)
      unsupported("subgraphs and functions are nested more than {} deep, or recursive", kMaxNesting);
    node_count_ += nodes.size();
    if (node_count_ > kMaxNodes) unsupported("the model has more than {} nodes; split it in parts", kMaxNodes);
    for (const Message& node : nodes) {
      for (const std::string& name : node.texts(NodeProto::output)) {
        if (name.empty()) continue;
        define(scope, name);
        if (results.contains(name)) scope.unique_names[name] = results.at(name);
      }
    }
    for (const Message& node : nodes) read_node(node, scope, graph, depth);
  }

  void read_node(const Message& proto, const Scope& scope, Graph& graph, size_t depth) {
    Node node{.name = proto.text(NodeProto::name),
              .type = proto.text(NodeProto::op_type),
              .domain = domain_of(proto, NodeProto::domain)};
    if (!node.name.empty()) node.name.insert(0, scope.label_prefix);
    node.opset = scope.opsets->contains(node.domain) ? scope.opsets->at(node.domain) : 1;
    const std::string& reader = node.name.empty() ? node.type : node.name;
    for (const std::string& name : proto.texts(NodeProto::input)) node.inputs.push_back(scope.resolve(name, reader));
    for (const std::string& name : proto.texts(NodeProto::output)) node.outputs.push_back(scope.resolve(name, reader));

    WrittenAttributes attributes = written_attributes(proto, scope);
    count_expansion(scope.label_prefix.size());
    for (const auto& [name, attribute] : attributes) {
      if (attribute.scope != &scope) count_expansion(attribute.proto.length);
    }
    const auto function = functions_.find({node.domain, node.type, proto.text(NodeProto::overload)});
    if (function != functions_.end())
      return inline_call(node, function->second, std::move(attributes), graph, depth + 1);
    if (node.type == "Constant" && node.domain.empty()) return read_constant(node, attributes);
    for (const auto& [name, attribute] : attributes) node.attributes[name] = read_attribute(attribute, depth);
    graph.nodes.push_back(std::move(node));
  }

  void inline_call(const Node& call, const Message& function, WrittenAttributes arguments, Graph& graph, size_t depth) {
    count_expansion(function.length);
    const Opsets opsets = with_imports(opsets_, function.messages(FunctionProto::opset_import));
    count_expansion(opsets.size() * sizeof(Opsets::value_type));
    Scope scope{nullptr, &opsets, &arguments, call.name.empty() ? "" : call.name + "/"};
    for (const Message& fallback : function.messages(FunctionProto::attribute_proto)) {
      arguments.try_emplace(fallback.text(AttributeProto::name), WrittenAttribute{fallback, &scope});
    }
    const std::vector<std::string> inputs = function.texts(FunctionProto::input);
    const std::vector<std::string> outputs = function.texts(FunctionProto::output);
    if (call.inputs.size() > inputs.size() || call.outputs.size() > outputs.size()) {
      invalid("a call of {} has more inputs or outputs than that function; export the model again", quote(call.type));
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      scope.unique_names[inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    std::map<std::string, std::string> results;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (!call.outputs[i].empty()) results[outputs[i]] = call.outputs[i];
    }
    read_nodes(function.messages(FunctionProto::node), scope, results, graph, depth);
    // A function may return one of its inputs, or one value twice.
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const std::string result = scope.resolve(outputs[i], call.type);
      if (call.outputs[i].empty() || result == call.outputs[i]) continue;
      graph.nodes.push_back(
          {.name = call.name, .type = "Identity", .opset = 1, .inputs = {result}, .outputs = {call.outputs[i]}});
    }
  }

  void read_constant(const Node& node, const WrittenAttributes& attributes) {
    if (attributes.size() != 1 || node.outputs.size() != 1) {
      invalid("the Constant {} needs one value and one output; export the model again", quote(node.name));
    }
    const Message& proto = attributes.begin()->second.proto;
    const auto integers = [](ir::Extents shape, const std::vector<int64_t>& values) {
      return HostTensor::from_integers(DType::i64, std::move(shape), values);
    };
    const auto reals = [](ir::Extents shape, const std::vector<float>& values) {
      return HostTensor::from_reals(DType::f32, std::move(shape), {values.begin(), values.end()});
    };
    auto& constant = result_.constants[node.outputs[0]];
    const uint32_t field = value_field(proto);
    if (field == AttributeProto::t) {
      constant = proto.message(field);
    } else if (field == AttributeProto::sparse_tensor) {
      constant = read_sparse(proto.message(field));
    } else if (field == AttributeProto::i) {
      constant = integers({}, {proto.integer(field)});
    } else if (field == AttributeProto::f) {
      constant = reals({}, {last_float(proto)});
    } else if (field == AttributeProto::ints) {
      constant = integers({std::ssize(proto.integers(field))}, proto.integers(field));
    } else if (field == AttributeProto::floats) {
      constant = reals({std::ssize(proto.floats(field))}, proto.floats(field));
    } else {
      unsupported("the Constant {} does not hold numbers; prepare text outside the model", quote(node.outputs[0]));
    }
  }

  static float last_float(const Message& attribute) {
    const std::vector<float> values = attribute.floats(AttributeProto::f);
    return values.empty() ? 0 : values.back();
  }

  Attribute read_attribute(const WrittenAttribute& attribute, size_t depth) {
    const Message& proto = attribute.proto;
    const Scope& scope = *attribute.scope;
    switch (const uint32_t field = value_field(proto)) {
      case AttributeProto::f:
        return last_float(proto);
      case AttributeProto::i:
        return proto.integer(field);
      case AttributeProto::s:
        return proto.text(field);
      case AttributeProto::t:
        return parse_tensor(proto.message(field));
      case AttributeProto::g:
        return std::make_shared<Graph>(
            read_graph(proto.message(field), {&scope, scope.opsets, scope.arguments, scope.label_prefix}, depth + 1));
      case AttributeProto::floats:
        return list_attribute(proto.floats(field));
      case AttributeProto::ints:
        return list_attribute(proto.integers(field));
      case AttributeProto::strings:
        return list_attribute(proto.texts(field));
      default:
        return {};
    }
  }

  Opsets opsets_;
  std::map<std::array<std::string, 3>, Message> functions_;  // By domain, name and overload.
  std::unordered_set<std::string> taken_names_;
  size_t renamed_count_ = 0;
  size_t node_count_ = 0;
  uint64_t expanded_bytes_ = 0;
  RawGraph result_;
};

}  // namespace

RawGraph read_graph(const Message& model) { return GraphReader().read(model); }

}  // namespace weft::onnx
