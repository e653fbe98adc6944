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

constexpr int64_t kExperts = 6, kWidth = 64, kInner = 96;

ModelBuilder mixture(DType type, const std::string& result) {
  const auto scales = [&](const Extents& shape, uint32_t seed) {
    HostTensor values = random_tensor(type, shape, seed);
    for (int64_t i = 0; i < values.size(); ++i) values.set_real(i, values.real(i) * 0.03);
    return values;
  };
  return ModelBuilder()
      .input("x", type, {"tokens", kWidth})
      .input("router", type, {"tokens", kExperts})
      .initializer("up", random_bytes({kExperts, 2 * kInner, kWidth / 2}, 1))
      .initializer("up_scales", scales({kExperts, 2 * kInner, kWidth / 32}, 2))
      .initializer("down", random_bytes({kExperts, kWidth, kInner / 2}, 3))
      .initializer("down_scales", scales({kExperts, kWidth, kInner / 32}, 4))
      .node("com.microsoft.QMoE", {"x", "router", "up", "up_scales", "", "down", "down_scales"}, {result},
            {{"k", 2},
             {"activation_type", "swiglu"},
             {"swiglu_fusion", 1},
             {"block_size", 32},
             {"normalize_routing_weights", 1}});
}

TEST(Experts, ATokenTakesThreeDispatchesAndPromptsShareAPlan) {
  for (const DType type : {DType::f32, DType::f16}) {
    const std::vector<std::byte> model = mixture(type, "y").output("y").bytes();
    const auto session =
        Session::create(with_target(gpu(), {}), std::make_shared<onnx::MemoryFiles>(model), {.warm_up = false}).wait();
    for (const int64_t tokens : {1, 5, 70, 131}) {
      const HostTensor x = random_tensor(type, {tokens, kWidth}, 5),
                       router = random_tensor(type, {tokens, kExperts}, 6);
      const HostTensor y = *session->run({{"x", Tensor(x)}, {"router", Tensor(router)}}, {}).wait()[0].tensor().host;
      EXPECT_EQ(difference(y, evaluate_model(model, {x, router})[0], type), "") << tokens << " of " << name(type);
      if (tokens == 1) {
        EXPECT_EQ(session->stats().dispatches, 3U);
      }
    }
    EXPECT_LE(session->stats().variants, 4U);
  }
}

TEST(Experts, AreNeverDequantisedWholeHoweverFewBindingsTheEpilogueLeaves) {
  std::vector inputs = {random_tensor(DType::f32, {1, kWidth}, 5), random_tensor(DType::f32, {1, kExperts}, 6)};
  Feeds feeds = {{"x", Tensor(inputs[0])}, {"router", Tensor(inputs[1])}};
  ModelBuilder model = mixture(DType::f32, "sum0");
  for (int terms = 1; terms <= 5; ++terms) {
    const std::string term = format("term{}", terms), sum = format("sum{}", terms);
    feeds[term] = Tensor(inputs.emplace_back(random_tensor(DType::f32, {kWidth}, terms)));
    model.input(term, DType::f32, {kWidth}).node("Add", {format("sum{}", terms - 1), term}, {sum});
    const std::vector<std::byte> bytes = ModelBuilder(model).output(sum).bytes();
    const auto session =
        Session::create(with_target(gpu(), {}), std::make_shared<onnx::MemoryFiles>(bytes), {.warm_up = false}).wait();
    const HostTensor y = *session->run(feeds, {}).wait()[0].tensor().host;
    EXPECT_EQ(difference(y, evaluate_model(bytes, inputs)[0], DType::f32), "") << terms;
    EXPECT_LT(session->stats().activation_bytes, kWidth * kInner * sizeof(float)) << terms;
  }
}

}  // namespace
}  // namespace weft::test
