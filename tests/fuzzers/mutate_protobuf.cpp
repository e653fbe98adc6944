// Mutates a model field by field, so that it still parses and the fuzzer's time goes to the compiler.
#include <algorithm>
#include <cstring>
#include <random>

#include "base/error.h"
#include "onnx/schema.h"
#include "onnx/wire.h"
#include "ops/lowering/table.h"

namespace weft::fuzz {
namespace {

using namespace onnx;

// The messages that the mutator looks into. Any other field is a `leaf`.
enum class Part : uint8_t { model, opset, graph, node, attribute, tensor, value, type, tensor_type, shape, dim, leaf };

struct Nesting {
  Part outer;
  uint32_t field;
  Part inner;
};

constexpr Nesting kNestings[] = {
    {Part::model, ModelProto::graph, Part::graph},      {Part::model, ModelProto::opset_import, Part::opset},
    {Part::graph, GraphProto::node, Part::node},        {Part::graph, GraphProto::initializer, Part::tensor},
    {Part::graph, GraphProto::input, Part::value},      {Part::node, NodeProto::attribute, Part::attribute},
    {Part::attribute, AttributeProto::t, Part::tensor}, {Part::attribute, AttributeProto::g, Part::graph},
    {Part::value, ValueInfoProto::type, Part::type},    {Part::type, TypeProto::tensor_type, Part::tensor_type},
    {Part::tensor_type, TypeProto::shape, Part::shape}, {Part::shape, TensorShapeProto::dim, Part::dim},
};

struct Tree {
  Part outer = Part::leaf, part = Part::model;
  uint32_t number = 0;
  WireType type = WireType::delimited;
  std::string bytes;  // Of a leaf.
  std::vector<Tree> fields;

  bool is(Part message, uint32_t field) const { return outer == message && number == field; }
};

void parse(const Message& message, Tree& tree) {
  for (const Field& field : message) {
    Tree& child = tree.fields.emplace_back(Tree{tree.part, Part::leaf, field.number, field.type});
    for (const Nesting& nesting : kNestings) {
      if (child.is(nesting.outer, nesting.field)) child.part = nesting.inner;
    }
    if (child.part != Part::leaf) parse(field.message(), child);
    if (child.part == Part::leaf) {
      for (const std::byte byte : field.payload.bytes()) child.bytes += static_cast<char>(byte);
    }
  }
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string serialize(const Tree& tree) {
  std::string bytes = tree.bytes;
  for (const Tree& field : tree.fields) {
    const std::string payload = serialize(field);
    bytes += varint(uint64_t{field.number} << 3U | static_cast<uint64_t>(field.type));
    bytes += (field.type == WireType::delimited ? varint(payload.size()) : "") + payload;
  }
  return bytes;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void mutate(Tree& model) {
    places_.clear();
    collect(model);
    if (places_.empty()) return;
    const auto [parent, index] = places_[below(places_.size())];
    std::vector<Tree>& fields = parent->fields;
    const auto place = fields.begin() + static_cast<std::ptrdiff_t>(index);
    const size_t choice = below(place->part == Part::leaf ? 10 : 3);
    if (choice == 0) {
      fields.erase(place);
    } else if (choice == 1) {
      fields.insert(place, Tree(*place));
    } else if (place->part == Part::dim) {
      place->fields = {{Part::dim, Part::leaf, TensorShapeProto::dim_param, WireType::delimited, below(2) ? "n" : "m"}};
    } else if (place->part == Part::leaf) {
      change(*place);
    }
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // Changing a definition's name would only leave its readers undefined.
  void collect(Tree& tree) {
    for (size_t i = 0; i < tree.fields.size(); ++i) {
      Tree& field = tree.fields[i];
      const bool defines = field.is(Part::node, NodeProto::output) || field.is(Part::value, ValueInfoProto::name) ||
                           field.is(Part::tensor, TensorProto::name);
      if (defines) names_.push_back(field.bytes);
      if (!defines || below(20) == 0) places_.emplace_back(&tree, i);
      collect(field);
    }
  }

  int64_t edge_value() {
    if (below(3) != 0) return static_cast<int64_t>(below(below(2) == 0 ? 8 : 30)) - 2;
    const uint64_t near_power = (uint64_t{1} << below(64)) - below(2);
    return static_cast<int64_t>(below(4) == 0 ? 0 - near_power : near_power);
  }

  void change(Tree& leaf) {
    static const std::vector<ops::OperatorName> operators = ops::supported_operators();
    if (leaf.type == WireType::varint) {
      leaf.bytes = varint(static_cast<uint64_t>(edge_value()));
    } else if (leaf.is(Part::node, NodeProto::op_type)) {
      leaf.bytes = operators[below(operators.size())].type;
    } else if (leaf.is(Part::node, NodeProto::input)) {
      leaf.bytes = names_.empty() || below(8) == 0 ? "" : names_[below(names_.size())];
    } else if (leaf.bytes.size() >= 8 && below(3) != 0) {
      overwrite(leaf.bytes, edge_value());
    } else if (leaf.bytes.size() >= 4) {
      constexpr float kScales[] = {1, 1, 0.25F, 1e-30F, 1e30F, std::numeric_limits<float>::infinity()};
      overwrite(leaf.bytes, static_cast<float>(edge_value()) * kScales[below(std::size(kScales))]);
    } else if (!leaf.bytes.empty()) {
      overwrite(leaf.bytes, static_cast<char>(random_()));
    }
  }

  template <class T>
  void overwrite(std::string& bytes, T element) {
    std::memcpy(&bytes[below(bytes.size() / sizeof(T)) * sizeof(T)], &element, sizeof(T));
  }

  std::minstd_rand random_;
  std::vector<std::pair<Tree*, size_t>> places_;
  std::vector<std::string> names_;
};

}  // namespace
}  // namespace weft::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(std::byte* data, size_t size, size_t max_size, unsigned seed) {
  using namespace weft::fuzz;
  const SparseBytes file{{{0, {data, data + size}}}};
  Tree model;
  try {
    parse({&file, 0, size}, model);
  } catch (const weft::Error&) {
    return size;
  }
  Mutator mutator(seed);
  for (unsigned count = 0; count <= seed % 2; ++count) mutator.mutate(model);
  const std::string bytes = serialize(model);
  if (bytes.size() > max_size) return size;
  std::memcpy(data, bytes.data(), bytes.size());
  return bytes.size();
}
