#include "ops/node.h"

#include <algorithm>

#include "ops/lowering/lowerer.h"

namespace weft::ops {
namespace {

template <class T>
T only(const std::vector<T>& elements) {
  if (elements.size() != 1) invalid("a single value is needed, but {} were given", elements.size());
  return elements.front();
}

}  // namespace

Node::Node(const onnx::Node& proto, std::vector<Item> inputs, Lowerer& lowerer)
    : proto_(proto), inputs_(std::move(inputs)), lowerer_(lowerer) {}

Graph& Node::graph() const { return lowerer_.graph(); }

const Item& Node::item(size_t index) const {
  static const Item kNothing;
  if (index >= inputs_.size()) return kNothing;
  is_input_read_[index] = true;
  return inputs_[index];
}

size_t Node::input_count() const {
  is_input_read_.assign(inputs_.size(), true);
  return inputs_.size();
}

void Node::ignore_inputs(std::initializer_list<size_t> indices) const {
  for (const size_t index : indices) item(index);
}

bool Node::has_input(size_t index) const { return item(index).kind != BundleKind::none; }

Value Node::input(size_t index) const {
  if (item(index).kind != BundleKind::tensor)
    has_input(index) ? invalid("input {} must be a tensor, but is a sequence", index)
                     : malformed("input {} must be a tensor, but is missing", index);
  return item(index).tensor();
}

Value Node::input_or(size_t index, DType type, double fallback) const {
  return has_input(index) ? input(index) : scalar(graph(), type, fallback);
}

std::vector<Value> Node::inputs() const {
  std::vector<Value> values;
  for (size_t i = 0; i < inputs_.size(); ++i) values.push_back(input(i));
  return values;
}

const std::vector<Value>& Node::sequence(size_t index) {
  if (item(index).kind == BundleKind::handle)
    inputs_[index] = lowerer_.ask(Break::Request::open, [&] { return Results{item(index)}; });
  if (item(index).kind != BundleKind::sequence) invalid("input {} must be a sequence", index);
  return item(index).items;
}

const onnx::Attribute* Node::find_attr(std::string_view name) {
  const auto found = proto_.attributes.find(name);
  if (found == proto_.attributes.end()) return nullptr;
  read_attributes_.emplace_back(found->first);
  return &found->second;
}

template <class T>
T Node::attr(std::string_view name, std::optional<T> fallback) {
  const onnx::Attribute* attribute = find_attr(name);
  if (attribute == nullptr || std::holds_alternative<std::monostate>(*attribute)) {
    if (!fallback) malformed("the attribute {} is required", quote(name));
    return std::move(*fallback);
  }
  if (!std::holds_alternative<T>(*attribute)) malformed("the attribute {} has the wrong type", quote(name));
  return std::get<T>(*attribute);
}

bool Node::has_attr(std::string_view name) { return find_attr(name) != nullptr; }
int64_t Node::int_attr(std::string_view name, std::optional<int64_t> fallback) { return attr(name, fallback); }
float Node::float_attr(std::string_view name, std::optional<float> fallback) { return attr(name, fallback); }

std::string Node::string_attr(std::string_view name, const char* fallback) {
  return attr(name, fallback != nullptr ? std::optional<std::string>(fallback) : std::nullopt);
}

DType Node::type_attr(std::string_view name, std::optional<DType> fallback) {
  const int64_t number = int_attr(name, fallback ? std::optional(static_cast<int64_t>(*fallback)) : std::nullopt);
  const std::optional<DType> type = dtype_numbered(number);
  if (!type)
    unsupported("the attribute {} names ONNX type {}; strings, complex numbers and 6-bit floats are not supported",
                quote(name), number);
  return *type;
}

HostTensor Node::tensor_attr(std::string_view name) { return attr<HostTensor>(name, {}); }
const onnx::Graph& Node::graph_attr(std::string_view name) {
  return *attr<std::shared_ptr<const onnx::Graph>>(name, {});
}
std::vector<int64_t> Node::ints_attr(std::string_view name) {
  return attr(name, std::optional(std::vector<int64_t>()));
}
std::vector<float> Node::floats_attr(std::string_view name) { return attr(name, std::optional(std::vector<float>())); }
std::vector<std::string> Node::strings_attr(std::string_view name) {
  return attr(name, std::optional(std::vector<std::string>()));
}

void Node::check_nothing_was_ignored() const {
  for (const auto& [name, value] : proto_.attributes) {
    // `consumed_inputs` is a hint about memory that opset 1 allows on most operators.
    if (name == "consumed_inputs" ||
        std::find(read_attributes_.begin(), read_attributes_.end(), name) != read_attributes_.end())
      continue;
    unsupported("the attribute {} is not supported; export the node without it", quote(name));
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    // Some exporters write an empty tensor for an input that they leave out.
    if (is_input_read_[i] || std::ranges::all_of(inputs_[i].items, [](Value x) { return x.size() == 0; })) continue;
    unsupported("input {}, {}, is not supported; export the node without it", i, quote(proto_.inputs[i]));
  }
}

std::vector<Dim> Node::dims_of(Value x) { return lowerer_.symbolic_elements(x); }
Value Node::on_host(Value x) { return lowerer_.on_host(x); }

Dim Node::dim_of(Value x) { return only(dims_of(x)); }

std::vector<int64_t> Node::ints_of(Value x) {
  const HostTensor data = lowerer_.exact_elements(x);
  std::vector<int64_t> values;
  for (int64_t i = 0; i < data.size(); ++i) values.push_back(data.integer(i));
  return values;
}

int64_t Node::int_of(Value x) { return only(ints_of(x)); }

std::vector<double> Node::reals_of(Value x) {
  const HostTensor data = lowerer_.exact_elements(x);
  std::vector<double> values;
  for (int64_t i = 0; i < data.size(); ++i) values.push_back(data.real(i));
  return values;
}

Results Node::call(const onnx::Graph& body, const std::vector<Item>& arguments) {
  return lowerer_.call(proto_, body, arguments);
}
Results Node::repeat(const onnx::Graph& body, const std::vector<Item>& arguments) {
  return lowerer_.repeat(proto_, body, arguments);
}

void Node::check_range(Value x, const Dim& least, const Dim& most, const char* what, const char* remedy) {
  lowerer_.check_range(proto_, x, least, most, what, remedy);
}

Value Node::draw(bool is_seeded) { return lowerer_.draw(proto_, is_seeded); }

}  // namespace weft::ops
