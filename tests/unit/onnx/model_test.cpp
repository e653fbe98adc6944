#include "onnx/model.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "onnx/memory_files.h"
#include "onnx/schema.h"
#include "support/model_builder.h"

namespace weft::onnx {
namespace {

using ir::DType;
using ir::HostTensor;
using test::Attr;
using test::ModelBuilder;
using test::Proto;
using test::tensor_header;
using test::tensor_proto;
using Names = std::vector<std::string>;
using Bytes = std::vector<std::byte>;

Bytes bytes_of(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::string error_of(Bytes bytes) {
  MemoryFiles files(std::move(bytes));
  try {
    read_model(files).wait();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::vector<double> elements(const Model& model, const std::string& name) {
  const auto& tensor = std::get<HostTensor>(model.initializers.at(name));
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(tensor.real(i));
  return values;
}

const Graph& subgraph(const Node& node, const std::string& name) {
  return *std::get<std::shared_ptr<const Graph>>(node.attributes.at(name));
}

ModelBuilder returning(const Proto& tensor) {
  return ModelBuilder().graph_field(GraphProto::initializer, tensor).output("t");
}

class CountingFiles : public MemoryFiles {
 public:
  using MemoryFiles::MemoryFiles;
  Task<> read(FileRange range, std::byte* destination) override {
    bytes_read += range.length;
    return MemoryFiles::read(range, destination);
  }
  uint64_t bytes_read = 0;
};

TEST(OnnxReader, ReadsDeclarationsAndAttributes) {
  const Model model =
      ModelBuilder(17)
          .input("x", DType::f16, {"batch", 0})
          .input("w", DType::i64, {1})
          .ints("w", {3})
          .named("first")
          .node("com.microsoft.Op", {"x", "", "w"}, {"y"}, {{"i", -2}, {"f", 0.5}, {"s", "text"}, {"ints", {1, 2}}})
          .sequence_output("y", DType::f32)
          .read();
  ASSERT_EQ(model.graph.inputs.size(), 1U);
  EXPECT_EQ(model.graph.inputs[0].dtype, DType::f16);
  EXPECT_EQ(model.graph.inputs[0].shape->at(0).name, "batch");
  EXPECT_EQ(model.graph.inputs[0].shape->at(1).size, 0);
  EXPECT_EQ(model.graph.outputs[0].kind, ir::BundleKind::sequence);
  const Node& node = model.graph.nodes.at(0);
  EXPECT_EQ(node.domain, "com.microsoft");
  EXPECT_EQ(node.opset, 1);
  EXPECT_EQ(node.inputs, (Names{"x", "", "w"}));
  EXPECT_EQ(std::get<int64_t>(node.attributes.at("i")), -2);
  EXPECT_EQ(std::get<float>(node.attributes.at("f")), 0.5F);
  EXPECT_EQ(std::get<std::string>(node.attributes.at("s")), "text");
  EXPECT_EQ(std::get<std::vector<int64_t>>(node.attributes.at("ints")), (std::vector<int64_t>{1, 2}));
  EXPECT_EQ(model.node_labels, Names{"first"});
}

TEST(OnnxReader, LeavesLargeTensorsInTheFile) {
  HostTensor large(DType::f32, {1 << 18});
  large.set_real(0, 7);
  const std::string_view packed(reinterpret_cast<const char*>(large.bytes().data()), large.bytes().size());
  const ModelBuilder branch = ModelBuilder().node("Constant", {}, {"c"}, {{"value", large}}).output("c");
  CountingFiles files(
      ModelBuilder()
          .initializer("raw", large)
          .initializer("unused", large)
          .graph_field(GraphProto::initializer,
                       tensor_header("typed", DType::f32, large.shape()).text(TensorProto::float_data, packed))
          .node("Identity", {"raw"}, {"alias"})
          .node("Op", {"raw", "alias", "typed"}, {"y"}, {{"body", branch}})
          .output("y")
          .bytes());
  const Model model = read_model(files).wait();
  EXPECT_LT(files.bytes_read, 100'000U);
  EXPECT_EQ(model.graph.nodes.size(), 1U);
  ASSERT_EQ(model.weights.size(), 3U);
  for (const Weight& weight : model.weights) {
    EXPECT_EQ(std::memcmp(files.bytes({0, weight.offset, packed.size()}).data(), packed.data(), packed.size()), 0);
  }
}

TEST(OnnxReader, ReadsTypedFieldsAndSparseTensors) {
  const auto read = [](const Proto& tensor) { return elements(returning(tensor).read(), "t"); };
  using Reals = std::vector<double>;
  EXPECT_EQ(read(tensor_header("t", DType::f32, {2}).real(TensorProto::float_data, 1).real(TensorProto::float_data, 2)),
            (Reals{1, 2}));
  EXPECT_EQ(read(tensor_header("t", DType::f16, {}).integer(TensorProto::int32_data, 0x3c00)), Reals{1});
  EXPECT_EQ(read(tensor_header("t", DType::i8, {}).integer(TensorProto::int32_data, -3)), Reals{-3});
  EXPECT_EQ(read(tensor_header("t", DType::i4, {2}).integer(TensorProto::int32_data, 0xf2)), (Reals{2, -1}));
  EXPECT_EQ(read(tensor_header("t", DType::u32, {}).integer(TensorProto::uint64_data, 4e9)), Reals{4e9});

  const Proto sparse =
      Proto()
          .message(SparseTensorProto::values, tensor_proto("t", HostTensor::from_reals(DType::f32, {1}, {5})))
          .message(SparseTensorProto::indices, tensor_proto("", HostTensor::from_integers(DType::i64, {1, 2}, {1, 0})))
          .integer(SparseTensorProto::dims, 2)
          .integer(SparseTensorProto::dims, 2);
  EXPECT_EQ(elements(ModelBuilder().graph_field(GraphProto::sparse_initializer, sparse).output("t").read(), "t"),
            (Reals{0, 0, 5, 0}));
}

TEST(OnnxReader, OpensExternalFilesOnlyForTinyTensors) {
  MemoryFiles files(ModelBuilder()
                        .external("tiny", DType::u8, {2}, "./data/small", 1)
                        .external("large", DType::f32, {1000}, "absent", 1ULL << 33U)
                        .output("tiny")
                        .output("large")
                        .bytes());
  files.add("data/small", bytes_of("\1\2\3"));
  const Model model = read_model(files).wait();
  EXPECT_EQ(elements(model, "tiny"), (std::vector<double>{2, 3}));
  EXPECT_EQ(model.weights.at(0).offset, 1ULL << 33U);
}

TEST(OnnxReader, SortsNodesAndFindsCaptures) {
  const ModelBuilder inner = ModelBuilder().node("Add", {"late", "k"}, {"x"}).output("x");
  const ModelBuilder outer = ModelBuilder().node("If", {"x"}, {"r"}, {{"then_branch", inner}}).output("r");
  const Model model = ModelBuilder()
                          .input("x")
                          .ints("k", {1})
                          .node("If", {"x"}, {"y"}, {{"then_branch", outer}})
                          .node("Neg", {"x"}, {"dead"})
                          .node("Relu", {"x"}, {"late"})
                          .output("y")
                          .read();
  ASSERT_EQ(model.graph.nodes.size(), 2U);
  EXPECT_EQ(model.graph.nodes[0].type, "Relu");
  EXPECT_EQ(model.graph.nodes[1].captures, (Names{"late", "x"}));
  const Graph& innermost = subgraph(subgraph(model.graph.nodes[1], "then_branch").nodes.at(0), "then_branch");
  EXPECT_NE(innermost.outputs[0].name, "x");
  EXPECT_EQ(innermost.outputs[0].name, innermost.nodes.at(0).outputs[0]);
  EXPECT_EQ(model.node_labels.size(), 4U);
}

TEST(OnnxReader, InlinesFunctions) {
  const ModelBuilder body = ModelBuilder(13)
                                .input("a")
                                .input("optional")
                                .node("Elu", {"a", "optional"}, {"b"}, {Attr::reference("alpha", "slope")})
                                .output("b")
                                .output("a");
  const Model model = ModelBuilder(21)
                          .function("local.F", body, {{"slope", 3.0}})
                          .input("x")
                          .node("local.F", {"x"}, {"b"}, {{"slope", 2.0}})
                          .node("local.F", {"b"}, {"y", "same"})
                          .output("y")
                          .output("same")
                          .read();
  const std::vector<Node>& nodes = model.graph.nodes;
  ASSERT_EQ(nodes.size(), 3U);
  EXPECT_EQ(nodes[0].opset, 13);
  EXPECT_EQ(std::get<float>(nodes[0].attributes.at("alpha")), 2);
  EXPECT_EQ(std::get<float>(nodes[1].attributes.at("alpha")), 3);
  EXPECT_EQ(nodes[1].inputs, (Names{"b", ""}));
  EXPECT_EQ(nodes[1].outputs, Names{"y"});
  EXPECT_EQ(nodes[2].inputs, Names{"b"});
}

TEST(OnnxReader, SortsALongReversedChain) {
  ModelBuilder chain;
  for (int i = 20'000; i > 0; --i) chain.node("Neg", {std::to_string(i - 1)}, {std::to_string(i)});
  EXPECT_EQ(chain.input("0").output("20000").read().graph.nodes.at(0).inputs, Names{"0"});
}

TEST(OnnxReader, SaysWhatIsWrong) {
  const auto external = [](const std::string& location) {
    return ModelBuilder().external("t", DType::f32, {1000}, location).output("t").bytes();
  };
  Bytes truncated = ModelBuilder().initializer("t", HostTensor(DType::f32, {9000})).output("t").bytes();
  truncated.resize(truncated.size() / 2);
  ModelBuilder nested;
  for (size_t i = 0; i <= kMaxNesting; ++i) nested = ModelBuilder().node("If", {}, {}, {{"then_branch", nested}});
  const ModelBuilder recursive = ModelBuilder().node("local.F", {}, {});

  const std::pair<Bytes, const char*> cases[] = {
      {{}, "empty"},
      {truncated, "truncated"},
      {bytes_of("\n<!DOCTYPE html>"), "HTML"},
      {bytes_of("version https://git-lfs.github.com/spec/v1"), "Git LFS"},
      {bytes_of({"\x14\0\0\0ORTM", 8}), ".ort"},
      {bytes_of({"\x40\0\0\0\0\0\0\0{\"a\"", 12}), "safetensors"},
      {bytes_of("some other text"), "not ONNX"},
      {ModelBuilder().node("Neg", {"b"}, {"a"}).node("Neg", {"a"}, {"b"}).output("a").bytes(), "cycle"},
      {ModelBuilder().node("Neg", {"ghost"}, {"a"}).output("a").bytes(), "\"ghost\", which nothing defines"},
      {ModelBuilder().input("a").node("Neg", {"a"}, {"a"}).bytes(), "defined twice"},
      {returning(tensor_header("t", DType::f32, {3}).text(TensorProto::raw_data, "1234")).bytes(), "needs 12 bytes"},
      {returning(tensor_header("t", DType::f32, {1LL << 40})).bytes(), "but has 0"},
      {returning(tensor_header("t", DType::f32, {1LL << 40, 1LL << 40})).bytes(), "too large"},
      {returning(tensor_header("t", DType{8}, {})).bytes(), "strings"},
      {ModelBuilder().external("t", DType::u8, {1}, "absent").output("t").bytes(), "\"absent\""},
      {external("../up"), "inside the model's folder"},
      {external("a\\..\\..\\up"), "inside the model's folder"},
      {external("/absolute"), "inside the model's folder"},
      {external("C:drive"), "inside the model's folder"},
      {external(""), "inside the model's folder"},
      {nested.bytes(), "nested"},
      {ModelBuilder(recursive).function("local.F", recursive).bytes(), "recursive"},
  };
  for (const auto& [bytes, cause] : cases) {
    const std::string error = error_of(bytes);
    EXPECT_NE(error.find(cause), std::string::npos) << error << "\nshould mention: " << cause;
  }
}

TEST(OnnxReader, NeverBlamesItselfForDamage) {
  const ModelBuilder branch = ModelBuilder().node("Add", {"x", "w"}, {"z"}).output("z");
  const Bytes whole = ModelBuilder()
                          .input("x", DType::f32, {"n"})
                          .ints("w", {1, 2})
                          .node("If", {"x"}, {"y"}, {{"g", branch}})
                          .output("y")
                          .bytes();
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    Bytes bytes = whole;
    bytes[random() % bytes.size()] = static_cast<std::byte>(random());
    EXPECT_EQ(error_of(bytes).find("internal"), std::string::npos);
  }
}

TEST(OnnxReader, ParsesSequencesAndOptionals) {
  const Proto tensor = tensor_proto("", HostTensor(DType::f32, {5000}));
  const Proto sequence =
      Proto().message(SequenceProto::tensor_values, tensor).message(SequenceProto::tensor_values, tensor);
  const ValueInfo optional{.kind = ir::BundleKind::sequence, .optional = true};
  EXPECT_EQ(parse_value(tensor.bytes(), {}).tensor().size(), 5000);
  EXPECT_EQ(parse_value(Proto().message(OptionalProto::sequence_value, sequence).bytes(), optional).items.size(), 2U);
  EXPECT_EQ(parse_value({}, optional).kind, ir::BundleKind::none);
}

}  // namespace
}  // namespace weft::onnx
