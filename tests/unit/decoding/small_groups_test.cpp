#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "unit/decoding/decoder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

constexpr int64_t kHidden = 64;

ModelBuilder& add_packed_product(ModelBuilder& model, DType type, const std::string& y, int64_t columns) {
  return model.initializer(y + ".codes", random_bytes({columns, kHidden / 32, 16}, columns))
      .initializer(y + ".scales", random_tensor(type, {columns * kHidden / 32}, columns + 1))
      .node("com.microsoft.MatMulNBits", {"normed", y + ".codes", y + ".scales"}, {y},
            {{"K", kHidden}, {"N", columns}, {"bits", 4}, {"block_size", 32}})
      .output(y);
}

// A step of a decoder, as far as the compiler can tell.
ModelBuilder decoding_step(DType type) {
  ModelBuilder model;
  model.input("x", type, {1, kHidden})
      .initializer("gain", random_tensor(type, {kHidden}, 1))
      .node("SimplifiedLayerNormalization", {"x", "gain"}, {"normed"});
  return add_packed_product(model, type, "wide", 300);
}

// Compares every output with the evaluator's.
uint64_t checked_dispatches(const ModelBuilder& builder, DType type, const std::vector<HostTensor>& inputs) {
  const std::vector<std::byte> model = builder.bytes();
  const auto session =
      Session::create(with_target(gpu(), {}), std::make_shared<onnx::MemoryFiles>(model), {.warm_up = false}).wait();
  Feeds feeds;
  for (size_t i = 0; i < inputs.size(); ++i) feeds[session->inputs()[i].name] = Tensor(inputs[i]);
  const std::vector<Datum> outputs = session->run(feeds, {}).wait();
  const std::vector<HostTensor> expected = evaluate_model(model, inputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    EXPECT_EQ(difference(*outputs[i].tensor().host, expected[i], type), "") << session->outputs()[i].name;
  return session->stats().dispatches;
}

TEST(SmallGroups, ProductsOfOneNormShareADispatch) {
  for (const DType type : {DType::f32, DType::f16}) {
    ModelBuilder model = decoding_step(type);
    add_packed_product(model, type, "gate", 1);
    model.initializer("router", random_tensor(type, {kHidden, 37}, 2)).node("MatMul", {"normed", "router"}, {"logits"});
    EXPECT_EQ(checked_dispatches(model.output("logits"), type, {random_tensor(type, {1, kHidden}, 3)}), 1U);
  }
}

TEST(SmallGroups, ARoutersStepsShareADispatch) {
  for (const auto& [type, rows, experts] : {std::tuple(DType::f32, 1, 300), {DType::f16, 3, 37}}) {
    ModelBuilder model = decoding_step(type);
    model.input("logits", type, {rows, experts})
        .ints("k", {5})
        .node("TopK", {"logits", "k"}, {"best", "chosen"})
        .node("Softmax", {"best"}, {"shares"})
        .node("LogSoftmax", {"logits"}, {"all"})
        .node("ScatterElements", {"all", "chosen", "shares"}, {"mixed"}, {{"axis", 1}, {"reduction", "add"}})
        .output("chosen")
        .output("shares")
        .output("mixed");
    // Ties keep their order.
    HostTensor logits = random_tensor(type, {rows, experts}, 4);
    for (const int64_t place : {30, 7, 8}) logits.set_real(place, 5);
    EXPECT_EQ(checked_dispatches(model, type, {random_tensor(type, {1, kHidden}, 3), logits}), 2U);
  }
}

TEST(SmallGroups, TheScaleOfADynamicQuantisationMayBeAnOutput) {
  ModelBuilder model = decoding_step(DType::f32);
  model.node("DynamicQuantizeLinear", {"x"}, {"bytes", "scale", "zero"}).output("bytes").output("scale").output("zero");
  EXPECT_LE(checked_dispatches(model, DType::f32, {random_tensor(DType::f32, {1, kHidden}, 3)}), 5U);
}

TEST(SmallGroups, AShortConvolutionAndItsStateShareADispatch) {
  constexpr int64_t kChannels = 333;
  const DType type = DType::f16;
  ModelBuilder model = decoding_step(type);
  model.input("token", type, {1, kChannels, 1})
      .input("past", type, {1, kChannels, 3})
      .initializer("taps", random_tensor(type, {kChannels, 1, 4}, 2))
      .node("com.microsoft.CausalConvWithState", {"token", "taps", "", "past"}, {"y", "present"})
      .output("y")
      .output("present");
  const std::vector<HostTensor> inputs = {random_tensor(type, {1, kHidden}, 3),
                                          random_tensor(type, {1, kChannels, 1}, 4),
                                          random_tensor(type, {1, kChannels, 3}, 5)};
  EXPECT_EQ(checked_dispatches(model, type, inputs), 2U);
}

}  // namespace
}  // namespace weft::test
