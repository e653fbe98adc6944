// The operators and versions for which neither ONNX's tests nor ORT's CPU provider give an answer.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ops/lowering/table.h"
#include "support/evaluate_model.h"
#include "support/model_builder.h"

namespace weft {
namespace {

using ir::DType;
using ir::HostTensor;
using test::Attr;
using test::ModelBuilder;
using Reals = std::vector<double>;

struct Call {
  std::string type;
  int opset;
  std::vector<HostTensor> inputs;
  std::vector<Attr> attributes{};
};

HostTensor floats(ir::Extents shape, const Reals& values) {
  return HostTensor::from_reals(DType::f32, std::move(shape), values);
}

HostTensor run(const Call& call) {
  ModelBuilder model(call.opset);
  std::vector<std::string> names;
  for (const HostTensor& input : call.inputs) model.input(names.emplace_back(format("x{}", names.size())), input);
  model.node(call.type, names, {"y"}, call.attributes).output("y");
  const std::vector<HostTensor> outputs = test::evaluate_model(model.bytes(), call.inputs);
  return outputs.empty() ? HostTensor() : outputs[0];  // A sequence may be empty.
}

HostTensor cast(const HostTensor& x, DType type, std::vector<Attr> attributes = {}) {
  attributes.emplace_back("to", type);
  return run({"Cast", 24, {x}, attributes});
}

void expect_near(const HostTensor& got, const Reals& wanted, const std::string& why) {
  ASSERT_EQ(got.size(), std::ssize(wanted)) << why;
  for (int64_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got.real(i), wanted[i], 1e-4) << why << " at " << i;
}

TEST(Formulas, GiveValuesWorkedOutByHand) {
  const HostTensor square = floats({2, 2}, {1, 2, 3, 4}), pair = floats({2}, {10, 20}), ones = floats({2}, {1, 1});
  const HostTensor pixels = floats({1, 1, 2, 2}, {1, 8, 3, 2}), zeros = floats({2}, {0, 0});
  const HostTensor head = floats({1, 1, 2, 1}, {2, 4});
  const std::pair<Call, Reals> cases[] = {
      {{"Add", 6, {square, pair}, {{"broadcast", 1}, {"axis", 0}}}, {11, 12, 23, 24}},
      {{"Cast", 1, {floats({2}, {1.9, -1.9})}, {{"to", "INT32"}}}, {1, -1}},
      {{"PRelu", 6, {floats({1, 2, 1}, {-1, -1}), pair}}, {-10, -20}},
      {{"Dropout", 6, {pair}, {{"ratio", 0.9}, {"is_test", 1}}}, {10, 20}},
      {{"GroupNormalization", 18, {floats({1, 4}, {1, 3, 8, 2}), pair, ones}, {{"num_groups", 2}}},
       {-8.99995, 10.99995, 21, -19}},
      {{"com.microsoft.GroupNorm", 21, {pixels, ones, pair}, {{"groups", 2}, {"activation", 0}}}, {9, 21, 11, 19}},
      {{"com.microsoft.SkipGroupNorm",
        21,
        {pixels, ones, zeros, floats({1, 1, 2, 2}, {4, 0, 0, 0})},
        {{"groups", 2}, {"activation", 1}}},
       {0.73106, 0.73106, -0.26894, -0.26894}},
      {{"com.microsoft.BiasSplitGelu", 21, {square, floats({2}, {1, -2})}}, {0, 7.818}},
      {{"com.microsoft.BiasAdd", 21, {square, pair, square}}, {12, 24, 16, 28}},
      {{"Attention", 23, {head, head, head}, {{"is_causal", 1}, {"softcap", 1e-6}}}, {2, 3}},
      {{"Attention", 23, {head, head, head, HostTensor(DType::boolean, {2, 2})}}, {0, 0}},
      {{"com.microsoft.GatedAdd", 21, {square, square, square, floats({2, 1}, {2, -1})}}, {1.5, 3, 5.64239, 7.52319}},
      // Equal scores average the values, which come last in either packing.
      {{"com.microsoft.MultiHeadAttention", 21, {floats({1, 2, 1, 3, 1}, {0, 1, 4, 0, 2, 6})}, {{"num_heads", 1}}},
       {5, 5}},
      {{"com.microsoft.MultiHeadAttention",
        21,
        {floats({1, 1, 1}, {3}), floats({1, 2, 1, 2, 1}, {1, 4, 1, 8})},
        {{"num_heads", 1}}},
       {6}},
  };
  for (const auto& [call, wanted] : cases) expect_near(run(call), wanted, call.type);
}

TEST(Formulas, AnOldBatchNormalizationNeverTrainsWhenTesting) {
  const HostTensor x = floats({2, 1}, {2, 6}), one = floats({1}, {1});
  const auto normalize = [&](int is_test, const std::vector<std::string>& outputs) {
    ModelBuilder model(6);
    model.input("x", x).input("one", one).output("y");
    model.node("BatchNormalization", {"x", "one", "one", "one", "one"}, outputs, {{"is_test", is_test}});
    return test::evaluate_model(model.bytes(), {x, one})[0];
  };
  expect_near(normalize(1, {"y"}), {2, 6}, "testing");
  expect_near(normalize(0, {"y", "mean", "variance"}), {0, 2}, "training");
  EXPECT_THROW(normalize(1, {"y", "mean", "variance"}), Error);
}

TEST(Formulas, ACastThereAndBackRounds) {
  const HostTensor x = floats({1}, {2049.5});
  const ModelBuilder model = ModelBuilder()
                                 .input("x", x)
                                 .node("Cast", {"x"}, {"half"}, {{"to", DType::f16}})
                                 .node("Cast", {"half"}, {"y"}, {{"to", DType::f32}})
                                 .output("y");
  EXPECT_EQ(test::evaluate_model(model.bytes(), {x})[0].real(0), 2050);
}

TEST(Formulas, SmallFloatsKeepEveryCodeAndRoundTiesToEven) {
  struct Case {
    DType type;
    int64_t last_code;
    double smallest, largest;
  };
  const Case cases[] = {{DType::f8e4m3fn, 126, 0x1p-9, 448},
                        {DType::f8e4m3fnuz, 127, 0x1p-10, 240},
                        {DType::f8e5m2, 123, 0x1p-16, 57344},
                        {DType::f8e5m2fnuz, 127, 0x1p-17, 57344},
                        {DType::f4e2m1, 7, 0.5, 6}};
  for (const auto& [type, last, smallest, largest] : cases) {
    HostTensor codes(type, {last + 1}), ties(DType::f32, {last});
    for (int64_t code = 0; code <= last; ++code) codes.set_bits(code, code);
    const HostTensor values = cast(codes, DType::f32);
    EXPECT_EQ(values.real(1), smallest) << name(type);
    EXPECT_EQ(values.real(last), largest) << name(type);
    EXPECT_TRUE(cast(values, type).same_content(codes)) << name(type);
    for (int64_t code = 0; code < last; ++code) ties.set_real(code, (values.real(code) + values.real(code + 1)) / 2);
    const HostTensor rounded = cast(ties, type);
    for (int64_t code = 0; code < last; ++code) EXPECT_EQ(rounded.integer(code), code + code % 2) << name(type);
  }
  const HostTensor x = floats({3}, {1, 1.25, 3});
  const std::pair<const char*, Reals> modes[] = {{"up", {1, 2, 4}}, {"down", {1, 1, 2}}, {"nearest", {1, 1, 4}}};
  for (const auto& [mode, wanted] : modes)
    expect_near(cast(cast(x, DType::f8e8m0, {{"round_mode", mode}}), DType::f32), wanted, mode);
}

TEST(Formulas, RandomNumbersFollowTheirDistributionAndSeed) {
  constexpr int kCount = 20'000;
  const Attr shape("shape", {kCount});
  const HostTensor ones = floats({kCount}, Reals(kCount, 1));
  struct Case {
    Call call;
    double mean, variance;
  };
  const Case cases[] = {
      {{"RandomUniform", 21, {}, {shape, {"low", 1.0}, {"high", 4.0}}}, 2.5, 0.75},
      {{"RandomNormalLike", 21, {ones}, {{"mean", -1.0}, {"scale", 0.5}}}, -1, 0.25},
      {{"Bernoulli", 21, {floats({kCount}, Reals(kCount, 0.2))}}, 0.2, 0.16},
      {{"Multinomial", 21, {floats({1, 3}, {0, -100, std::log(3.0)})}, {{"sample_size", kCount}}}, 1.5, 0.75},
      {{"Dropout", 21, {ones, floats({}, {0.2}), HostTensor::from_integers(DType::boolean, {}, {1})}, {{"seed", 3}}},
       1,
       0.25},
  };
  for (const auto& [call, mean, variance] : cases) {
    const HostTensor y = run(call);
    double sum = 0, squares = 0, neighbours = 0;
    for (int i = 0; i < kCount; ++i) {
      sum += y.real(i);
      squares += (y.real(i) - mean) * (y.real(i) - mean);
      neighbours += (y.real(i) - mean) * (y.real((i + 1) % kCount) - mean);
    }
    EXPECT_NEAR(sum / kCount, mean, 0.025) << call.type;
    EXPECT_NEAR(squares / kCount, variance, 0.025) << call.type;
    EXPECT_NEAR(neighbours / kCount, 0, 0.025) << call.type;
  }
  const auto seeded = [](double seed) { return run({"RandomNormal", 21, {}, {{"shape", {8}}, {"seed", seed}}}); };
  EXPECT_TRUE(seeded(1).same_content(seeded(1)));
  EXPECT_FALSE(seeded(1).same_content(seeded(2)));
}

TEST(Formulas, SayWhatIsWrongWithANode) {
  const HostTensor matrix(DType::f32, {2, 3}), cube(DType::f32, {1, 6, 4}), six(DType::f32, {6});
  const std::pair<Call, const char*> cases[] = {
      {{"Softmax", 13, {matrix}, {{"axis", 2}}}, "no axis 2"},
      {{"Gelu", 20, {matrix}, {{"approximate", "fast"}}}, "none, tanh"},
      {{"ReduceSum", 11, {matrix}, {{"axes", {1, -1}}}}, "listed twice"},
      {{"Det", 11, {matrix}}, "not square"},
      {{"Einsum", 12, {matrix}, {{"equation", "ijk"}}}, "rank 2"},
      {{"Einsum", 12, {matrix}, {{"equation", "ij->k"}}}, "no input has"},
      {{"GroupNormalization", 21, {cube, six, six}, {{"num_groups", 4}}}, "4 groups"},
      {{"Attention", 23, {cube, cube, cube}, {{"q_num_heads", 3}, {"kv_num_heads", 1}}}, "3 heads"},
      {{"QuantizeLinear", 21, {matrix, matrix}, {{"block_size", 2}}}, "blocks of 2"},
      {{"Relu", 14, {matrix, six}}, "input 1, \"x1\", is not supported"},
      {{"Clip", 6, {matrix, floats({}, {1})}}, "input 1, \"x1\", is not supported"},
      {{"com.microsoft.BiasGelu", 21, {six, six, six}}, "input 2, \"x2\", is not supported"},
      {{"Relu", 30, {matrix}}, "opset 30"},
  };
  for (const auto& [call, cause] : cases) {
    try {
      run(call);
      ADD_FAILURE() << call.type << " should fail";
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
    }
  }
}

// What some operators need before they look at their inputs.
std::vector<Attr> required_attributes(std::string_view type) {
  if (type == "GroupQueryAttention") return {{"num_heads", 2}, {"kv_num_heads", 1}};
  if (type == "MultiHeadAttention") return {{"num_heads", 1}};
  if (type == "MatMulNBits") return {{"K", 2}, {"N", 2}, {"block_size", 2}};
  if (type == "GatherBlockQuantized") return {{"block_size", 2}};
  if (type.ends_with("GroupNorm")) return {{"groups", 1}};
  if (type.ends_with("Pool") && !type.starts_with("Global")) return {{"kernel_shape", {1}}};
  return {};
}

TEST(Formulas, NoOperatorBreaksOnArbitraryInputs) {
  constexpr DType kTypes[] = {DType::f32, DType::f32, DType::f32,     DType::f32,
                              DType::i64, DType::u8,  DType::boolean, DType::f8e5m2};
  std::mt19937 random(1);
  for (const auto& [domain, type, since] : ops::supported_operators()) {
    for (int trial = 0; trial < 60; ++trial) {
      Call call{domain.empty() ? std::string(type) : format("{}.{}", domain, type),
                trial % 2 == 0 ? since : 29,
                {},
                required_attributes(type)};
      for (size_t count = 1 + random() % (trial % 3 == 0 ? 9 : 3); count > 0; --count) {
        ir::Extents shape(random() % 5);
        for (int64_t& extent : shape) extent = static_cast<int64_t>((random() % 8 + 2) / 3 % 3);
        call.inputs.emplace_back(kTypes[random() % std::size(kTypes)], shape);
      }
      try {
        run(call);
      } catch (const Error& error) {
        EXPECT_NE(error.kind(), ErrorKind::internal) << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace weft
