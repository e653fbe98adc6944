// What ONNX's own suite leaves out of the operators that move, pool and resample elements.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "ops/lowering/lower.h"
#include "support/evaluate_model.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using ir::DType;
using ir::Extents;
using ir::HostTensor;

HostTensor reals(const Extents& shape, const std::vector<double>& values) {
  return HostTensor::from_reals(DType::f32, shape, values);
}
HostTensor list(const std::vector<int64_t>& values) {
  return HostTensor::from_integers(DType::i64, {std::ssize(values)}, values);
}
HostTensor number(int64_t value) { return list({value}).reshaped({}); }
// 1, 2, 3, ...
HostTensor counting(const Extents& shape) {
  HostTensor x(DType::f32, shape);
  for (int64_t i = 0; i < x.size(); ++i) x.set_integer(i, i + 1);
  return x;
}

// One node. Its first input is fed at run time, with a free size on its last axis; the others are initializers.
struct Call {
  const char* type;
  int opset;
  std::vector<std::optional<HostTensor>> inputs;
  std::vector<Attr> attributes{};

  ModelBuilder model() const {
    ModelBuilder builder(opset);
    std::vector<DeclaredDim> shape(inputs[0]->shape().begin(), inputs[0]->shape().end());
    if (!shape.empty()) shape.back() = "length";
    builder.input("x", inputs[0]->dtype(), shape);
    ModelBuilder::Names names = {"x"};
    for (size_t i = 1; i < inputs.size(); ++i) {
      names.push_back(inputs[i] ? "c" + std::to_string(i) : "");
      if (inputs[i]) builder.initializer(names.back(), *inputs[i]);
    }
    return builder.node(type, names, {"y"}, attributes).output("y");
  }
  HostTensor run() const { return evaluate_model(model().bytes(), {*inputs[0]}).at(0); }
};

struct Example {
  const char* why;
  Call call;
  HostTensor expected;
};

void check(const std::vector<Example>& examples) {
  for (const auto& [why, call, expected] : examples) {
    SCOPED_TRACE(why);
    const HostTensor got = call.run();
    ASSERT_EQ(describe(got.dtype(), got.shape()), describe(expected.dtype(), expected.shape()));
    for (int64_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got.real(i), expected.real(i), 1e-5) << "at " << i;
  }
}

// clang-format off
TEST(Movement, OldOpsetsKeepTheirMeaning) {
  check({
      {"shape as an attribute", {"Reshape", 1, {counting({2, 3})}, {{"shape", {-1, 2}}}}, counting({3, 2})},
      {"axis defaults to 1", {"Concat", 1, {counting({1, 1}), reals({1, 1}, {2})}}, counting({1, 2})},
      {"one axis is tiled", {"Tile", 1, {counting({2}), number(2), number(0)}}, reals({4}, {1, 2, 1, 2})},
      {"bounds as attributes", {"Slice", 1, {counting({4})}, {{"starts", {1}}, {"ends", {-1}}}}, reals({2}, {2, 3})},
      {"paddings", {"Pad", 1, {counting({1})}, {{"paddings", {1, 0}}, {"value", 7.0}}}, reals({2}, {7, 1})},
      {"k as an attribute", {"TopK", 1, {counting({3})}, {{"k", 2}}}, reals({2}, {3, 2})},
      {"negative indices are off", {"OneHot", 9, {list({-1}), number(2), reals({2}, {0, 1})}}, reals({1, 2}, {0, 0})},
      {"a scale for each side", {"Upsample", 1, {counting({1, 1, 1, 2})}, {{"height_scale", 1.0}, {"width_scale", 2.0}}},
       reals({1, 1, 1, 4}, {1, 1, 2, 2})},
      {"shrinking rounds up", {"Resize", 10, {counting({4}), reals({1}, {0.75})}}, reals({3}, {1, 3, 4})},
      {"p is a float", {"GlobalLpPool", 1, {counting({1, 1, 2})}, {{"p", 1.0}}}, reals({1, 1, 1}, {3})},
  });
}

TEST(Movement, EdgesOfShapesAndRanges) {
  check({
      {"zeros cancel", {"Reshape", 13, {counting({0, 6}), list({0, 2, -1})}}, counting({0, 2, 3})},
      {"a scalar", {"Flatten", 13, {counting({})}, {{"axis", 0}}}, counting({1, 1})},
      {"no repeats", {"Tile", 13, {counting({2}), list({0})}}, counting({0})},
      {"an empty part of any shape", {"Concat", 13, {counting({1, 2}), counting({0})}, {{"axis", 0}}}, counting({1, 2})},
      {"backwards to the start", {"Slice", 13, {counting({5}), list({INT64_MAX}), list({INT64_MIN}), list({0}), list({-2})}},
       reals({3}, {5, 3, 1})},
      {"a mirror wider than the data", {"Pad", 19, {counting({3}), list({5, 0})}, {{"mode", "reflect"}}},
       reals({8}, {2, 1, 2, 3, 2, 1, 2, 3})},
      {"cropping comes first", {"Pad", 19, {counting({3}), list({1, -1})}, {{"mode", "wrap"}}}, reals({3}, {2, 1, 2})},
      {"beyond 32 bits", {"Range", 11, {number(1LL << 20), number(1LL << 41), number(1LL << 40)}},
       list({1LL << 20, (1LL << 20) + (1LL << 40)})},
      {"the last of a free length", {"Gather", 13, {counting({4}), number(-1)}}, reals({}, {4})},
      {"nothing is set", {"NonZero", 13, {reals({1, 2}, {0, 0})}}, HostTensor(DType::i64, {2, 0})},
      {"rows in lexicographic order", {"Unique", 11, {reals({3, 3}, {1, 2, 4, 1, 2, 3, 1, 2, 4})}, {{"axis", 0}}},
       reals({2, 3}, {1, 2, 3, 1, 2, 4})},
  });
}

TEST(Movement, Windows) {
  check({
      {"stride and dilation", {"ConvTranspose", 11, {counting({1, 1, 2}), reals({1, 1, 2}, {1, 10})}, {{"strides", {2}}, {"dilations", {3}}}},
       reals({1, 1, 6}, {1, 0, 2, 10, 0, 20})},
      {"pads wider than the stride", {"ConvTranspose", 11, {counting({1, 1, 3}), reals({1, 1, 3}, {1, 10, 100})},
                                      {{"strides", {2}}, {"pads", {3, 1}}, {"output_padding", {1}}}},
       reals({1, 1, 4}, {20, 203, 30, 300})},
      {"channels last", {"com.microsoft.NhwcConv", 17, {counting({1, 1, 2, 2}), reals({1, 1, 1, 2}, {1, 10})}}, reals({1, 1, 2, 1}, {21, 43})},
      {"padding is not a zero", {"MaxPool", 12, {reals({1, 1, 1}, {-3})}, {{"kernel_shape", {2}}, {"pads", {1, 0}}}}, reals({1, 1, 1}, {-3})},
      {"an overhang is not padding", {"AveragePool", 19, {counting({1, 1, 3})},
                                      {{"kernel_shape", {2}}, {"strides", {2}}, {"ceil_mode", 1}, {"count_include_pad", 1}}},
       reals({1, 1, 2}, {1.5, 3})},
      {"bins overlap", {"MaxRoiPool", 1, {reals({1, 1, 1, 3}, {1, 5, 2}), reals({1, 5}, {0, 0, 0, 2, 0})}, {{"pooled_shape", {1, 2}}}},
       reals({1, 1, 1, 2}, {5, 5})},
  });
}

TEST(Movement, MalformedNodesGetAnError) {
  const std::vector<std::pair<Call, const char*>> cases = {
      {{"Reshape", 13, {counting({4}), list({-1, -1})}}, "one -1"},
      {{"Reshape", 13, {counting({4}), list({3, -1})}}, "cannot be reshaped"},
      {{"Squeeze", 13, {counting({2}), list({0})}}, "only size 1"},
      {{"Unsqueeze", 13, {counting({2}), list({0, -3})}}, "listed twice"},
      {{"Transpose", 13, {counting({2, 2})}, {{"perm", {0}}}}, "perm has 1 entries"},
      {{"Expand", 13, {counting({1}), list({-2})}}, "cannot be negative"},
      {{"Split", 13, {counting({4}), list({3})}}, "add up to 3"},
      {{"Slice", 13, {counting({4}), list({0}), list({2}), list({0}), list({0})}}, "step"},
      {{"Pad", 13, {counting({4}), list({0, 0})}, {{"mode", "mirror"}}}, "use one of constant"},
      {{"Range", 11, {reals({}, {0}), reals({}, {1}), reals({}, {0})}}, "no end"},
      {{"Gather", 13, {counting({4}), number(4)}}, "index 4 is outside"},
      {{"GatherND", 13, {counting({4}), list({0, 0})}}, "do not fit"},
      {{"ScatterND", 13, {counting({4}), list({0}), counting({2})}}, "updates"},
      {{"TopK", 11, {counting({4}), list({5})}}, "k is 5"},
      {{"Conv", 11, {counting({1, 3, 4}), counting({1, 2, 1})}}, "does not fit 3 channels"},
      {{"MaxPool", 12, {counting({1, 1, 4})}, {{"kernel_shape", {2}}, {"strides", {0}}}}, "strides holds 0"},
      {{"Resize", 13, {counting({4}), {}, reals({1}, {0})}}, "a scale is 0"},
      {{"LSTM", 14, {counting({1, 1, 2}), counting({1, 3, 2}), counting({1, 4, 1})}}, "W is"},
  };
  for (const auto& [call, cause] : cases) {
    try {
      call.run();
      ADD_FAILURE() << call.type << " was accepted";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::bad_model) << error.what();
      EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
    }
  }
}

TEST(Movement, OnePlanServesEveryLength) {
  const HostTensor x = counting({1, 2, 20});
  const std::vector<Call> calls = {
      {"Reshape", 13, {x, list({0, -1, 2})}},
      {"Slice", 13, {x, list({1}), list({INT64_MAX}), list({2}), list({2})}},
      {"Pad", 13, {x, list({0, 0, 3, 0, 0, 3})}, {{"mode", "reflect"}}},
      {"Conv", 11, {x, counting({1, 2, 3})}, {{"strides", {2}}, {"auto_pad", "SAME_UPPER"}}},
      {"ConvTranspose", 11, {x, counting({2, 1, 7})}, {{"strides", {3}}, {"pads", {2, 2}}}},
      {"AveragePool", 19, {x}, {{"kernel_shape", {3}}, {"strides", {2}}, {"pads", {1, 1}}, {"ceil_mode", 1}}},
      {"Resize", 13, {x, {}, reals({3}, {1, 1, 0.5})}, {{"mode", "linear"}}},
      {"Resize", 13, {x, {}, reals({3}, {1, 1, 1.7})}},
      {"TopK", 11, {x, list({3})}},
  };
  for (const Call& call : calls) {
    const onnx::Model model = call.model().read();
    Extents shape = x.shape();
    const ops::Provenance provenance = {{"", "", "length"}};
    const ops::Arguments arguments = {ops::Argument{DType::f32, &shape, nullptr, &provenance}};
    ops::LoweredStage stage = ops::lower(model, ops::entry_stage(model.graph), arguments).wait();
    stage.signature.guards = stage.symbols->guards();
    for (shape.back() = 8; shape.back() < 40; ++shape.back()) {
      ASSERT_TRUE(stage.signature.match(arguments)) << call.type << " at length " << shape.back();
    }
  }
}
// clang-format on

TEST(Movement, LongTransformsAreSplitCorrectly) {
  constexpr int64_t kLength = 1050, kBin = 37;
  HostTensor wave(DType::f32, {1, kLength, 1}), spectrum(DType::f32, {1, kLength / 2 + 1, 2});
  for (int64_t i = 0; i < kLength; ++i) {
    wave.set_real(i, std::sin(2 * std::numbers::pi * static_cast<double>(kBin * i) / kLength) * 2 / kLength);
  }
  spectrum.set_real(2 * kBin + 1, -1);
  check({{"forwards", {"DFT", 17, {wave}, {{"onesided", 1}}}, spectrum},
         {"backwards", {"DFT", 17, {spectrum}, {{"onesided", 1}, {"inverse", 1}}}, wave}});
}

TEST(Movement, RealBinsAreReal) {
  const HostTensor bins = Call{"STFT", 17, {reals({1, 2, 1}, {-3, 1}), number(1)}}.run();
  EXPECT_EQ(bins.real(0), -2);
  EXPECT_EQ(bins.real(1), 0);
}

// The angles of the bins -2 and -4, spelled as PyTorch exports them.
HostTensor exported_angles(bool of_transform) {
  const HostTensor x = of_transform ? reals({1, 2, 1}, {-3, 1}) : reals({1, 2, 2}, {-2, 0, -4, 0});
  ModelBuilder model(17);
  model.input("x", x).initializer("zero", reals({}, {0})).initializer("pi", reals({}, {std::numbers::pi}));
  model.node(of_transform ? "DFT" : "Identity", {"x"}, {"bins"})
      .node("Split", {"bins"}, {"real", "imaginary"}, {{"axis", 2}})
      .node("Div", {"imaginary", "real"}, {"slope"})
      .node("Atan", {"slope"}, {"angle"})
      .node("Greater", {"imaginary", "zero"}, {"is_above"})
      .node("Add", {"angle", "pi"}, {"above"})
      .node("Sub", {"angle", "pi"}, {"below"})
      .node("Where", {"is_above", "above", "below"}, {"turned"})
      .node("Less", {"real", "zero"}, {"is_left"})
      .node("Where", {"is_left", "turned", "angle"}, {"y"});
  return evaluate_model(model.output("y").bytes(), {x}).at(0);
}

TEST(Movement, OnlyATransformsNegativeRealBinsHaveAPositiveAngle) {
  EXPECT_TRUE(exported_angles(true).same_content(reals({1, 2, 1}, {std::numbers::pi, std::numbers::pi})));
  EXPECT_TRUE(exported_angles(false).same_content(reals({1, 2, 1}, {-std::numbers::pi, -std::numbers::pi})));
}

TEST(Movement, ASizeWrapsInInt32) {
  const HostTensor x = counting({3});
  ModelBuilder model(17);
  model.input("x", DType::f32, {"length"}).initializer("billion", number(1'000'000'000));
  model.node("Size", {"x"}, {"size"})
      .node("Mul", {"size", "billion"}, {"large"})
      .node("Cast", {"large"}, {"narrow"}, {{"to", DType::i32}})
      .node("Cast", {"narrow"}, {"y"}, {{"to", DType::i64}});
  EXPECT_EQ(evaluate_model(model.output("y").bytes(), {x}).at(0).integer(0), -1'294'967'296);
}

TEST(Movement, RecurrentActivationsTakeTheirParametersInTurn) {
  // Forwards h = 2 (x + h) + 1, and backwards h = (x + h) / 2 while that sum is negative.
  const Call call = {"RNN",
                     14,
                     {counting({2, 1, 1}), reals({2, 1, 1}, {1, -1}), reals({2, 1, 1}, {1, 1})},
                     {{"direction", "bidirectional"},
                      {"activations", std::vector<std::string>{"Affine", "LeakyRelu"}},
                      {"activation_alpha", {2.0, 0.5}},
                      {"activation_beta", {1.0}}}};
  check({{"each direction has its own", call, reals({2, 2, 1, 1}, {3, -1, 11, -1})}});
}

TEST(Movement, QuantizedLstmIsTheLstmOfItsDequantizedWeights) {
  const auto bytes = [](const Extents& shape, const std::vector<int64_t>& values) {
    return HostTensor::from_integers(DType::i8, shape, values);
  };
  const HostTensor x = counting({3, 1, 2});
  const Call exact = {
      "LSTM", 14, {x, reals({1, 4, 2}, {0, 1, 0.25, -0.5, 0.5, 0, -0.25, 0.75}), reals({1, 4, 1}, {1, -1, 1, 2})}};
  // W has one scale and zero point, and R has one of each for every gate.
  const Call quantized = {"com.microsoft.DynamicQuantizeLSTM",
                          14,
                          {x,
                           bytes({1, 2, 4}, {1, 2, 3, 0, 5, -1, 1, 4}),
                           bytes({1, 1, 4}, {1, -1, 6, 4}),
                           {},
                           {},
                           {},
                           {},
                           {},
                           reals({1}, {0.25}),
                           bytes({1}, {1}),
                           reals({1, 4}, {1, 0.5, 0.25, 2}),
                           bytes({1, 4}, {0, 1, 2, 3})}};
  check({{"transposed weights", quantized, exact.run()}});
}

TEST(Movement, ScanHonoursAxesAndDirections) {
  const ModelBuilder body =
      ModelBuilder().input("sum").input("item").node("Add", {"sum", "item"}, {"next"}).output("next").output("sum");
  const ModelBuilder model = ModelBuilder(16)
                                 .input("x", DType::f32, {1, 3})
                                 .initializer("zero", reals({1}, {0}))
                                 .node("Scan", {"zero", "x"}, {"total", "before"},
                                       {{"body", body},
                                        {"num_scan_inputs", 1},
                                        {"scan_input_axes", {-1}},
                                        {"scan_input_directions", {1}},
                                        {"scan_output_axes", {1}},
                                        {"scan_output_directions", {1}}})
                                 .output("total")
                                 .output("before");
  const std::vector<HostTensor> got = evaluate_model(model.bytes(), {counting({1, 3})});
  EXPECT_TRUE(got[0].same_content(reals({1}, {6})));
  EXPECT_TRUE(got[1].same_content(reals({1, 3}, {5, 3, 0})));
}

}  // namespace
}  // namespace weft::test
