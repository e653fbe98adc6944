#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

std::unique_ptr<Session> open(const ModelBuilder& model, std::shared_ptr<Device> device, uint64_t budget = 0) {
  const auto files = std::make_shared<onnx::MemoryFiles>(model.bytes());
  return Session::create(std::move(device), files, {.memory_budget = budget, .warm_up = false}).wait();
}

HostTensor run(Session& session, int64_t rows) {
  const Feeds feeds = {{"x", Tensor(random_tensor(DType::f32, {rows, 8}, 1))}};
  return *session.run(feeds, {}).wait()[0].tensor().host;
}

ModelBuilder perceptron() {
  return ModelBuilder()
      .input("x", DType::f32, {"rows", 8})
      .initializer("up", random_tensor(DType::f32, {8, 256}, 2))
      .initializer("down", random_tensor(DType::f32, {256, 8}, 3))
      .node("MatMul", {"x", "up"}, {"wide"})
      .node("Tanh", {"wide"}, {"hidden"})
      .node("MatMul", {"hidden", "down"}, {"y"})
      .output("y");
}

TEST(Budget, ARefusalAllocatesNothingAndNamesABudgetThatDoes) {
  const auto device = std::make_shared<DryRunDevice>();
  uint64_t named = 0;
  try {
    run(*open(perceptron(), device, 1000), 2000);
  } catch (const Error& error) {
    const std::string message = error.what(), phrase = "at least ";
    named = std::stoull(message.substr(message.find(phrase) + phrase.size()));
  }
  EXPECT_EQ(device->counts().buffers + device->counts().pipelines, 0U);
  EXPECT_LT(named, 2000 * 256 * 4 / 4) << "a quarter of the hidden layer";
  run(*open(perceptron(), device, named), 2000);
  EXPECT_LE(device->counts().peak_bytes, named);
  EXPECT_THROW(run(*open(perceptron(), device, named * 9 / 10), 2000), Error);
}

TEST(Budget, HoldsAsSizesGrowAndShrink) {
  constexpr uint64_t kBudget = 120'000;
  const auto usual = open(perceptron(), gpu()), bounded = open(perceptron(), gpu(), kBudget);
  for (const int64_t rows : {70, 300, 71, 300})
    EXPECT_EQ(difference(run(*bounded, rows), run(*usual, rows), DType::f32), "");
  EXPECT_LE(bounded->stats().peak_bytes, kBudget);
  EXPECT_GT(usual->stats().peak_bytes, 2 * kBudget);
}

TEST(Scratch, IsSharedByIdleSessionsAndFreedWithTheLargest) {
  const auto device = std::make_shared<DryRunDevice>();
  const auto small = open(perceptron(), device);
  auto large = open(perceptron(), device);
  run(*small, 2000);
  const uint64_t alone = device->counts().live_bytes;
  run(*large, 4000);
  run(*small, 2000);
  EXPECT_LT(device->counts().live_bytes, large->stats().peak_bytes + small->stats().activation_bytes / 4);

  const DryRunDevice::Counts before = device->counts();
  run(*large, 4000);
  run(*small, 2000);
  EXPECT_EQ(device->counts().buffers, before.buffers);
  EXPECT_EQ(device->counts().bind_groups, before.bind_groups);
  large.reset();
  run(*small, 2000);
  EXPECT_EQ(device->counts().live_bytes, alone);
}

TEST(Scratch, SharingLeavesResultsAlone) {
  const auto first = open(perceptron(), gpu()), second = open(perceptron(), gpu());
  const HostTensor expected = run(*first, 70);
  run(*second, 900);
  EXPECT_TRUE(run(*first, 70).same_content(expected));
}

TEST(Weights, ThoseWithTheSameBytesAreStoredOnce) {
  const HostTensor w = random_tensor(DType::f32, {320, 8}, 2);
  HostTensor nearly = w.clone();
  nearly.set_real(w.size() - 1, 100);
  const auto session = open(ModelBuilder()
                                .input("x", DType::f32, {320, 8})
                                .initializer("w", w)
                                .initializer("nearly", nearly)
                                .initializer("again", w)
                                .node("Sum", {"x", "w", "nearly", "again"}, {"y"})
                                .output("y"),
                            gpu());
  const int64_t last = w.size() - 1;
  EXPECT_NEAR(run(*session, 320).real(last), random_tensor(DType::f32, {320, 8}, 1).real(last) + 2 * w.real(last) + 100,
              1e-4);
  EXPECT_EQ(session->stats().weight_bytes, 2 * w.bytes().size());
}

TEST(Weights, ManyShareAFewBuffers) {
  // No size is a multiple of a binding's alignment.
  const auto layers = [](int count) {
    ModelBuilder model;
    model.input("x", DType::f32, {"rows", 8}).initializer("first", random_tensor(DType::f32, {8, 35}, 0));
    model.node("MatMul", {"x", "first"}, {"h0"});
    for (int i = 0; i < count; ++i) {
      const auto name = [&](const char* kind, int later = 0) { return kind + std::to_string(i + later); };
      model.initializer(name("w"), random_tensor(DType::f32, {35, 35}, i + 1))
          .initializer(name("b"), random_tensor(DType::f32, {35}, i + 100))
          .node("Gemm", {name("h"), name("w"), name("b")}, {name("g")})
          .node("Sin", {name("g")}, {name("h", 1)});
    }
    return model.output("h" + std::to_string(count));
  };
  const auto buffers_of = [](const ModelBuilder& model) {
    const auto session = open(model, std::make_shared<DryRunDevice>());
    run(*session, 5);
    return session->stats().buffers;
  };
  EXPECT_EQ(buffers_of(layers(12)), buffers_of(layers(2)));
  const HostTensor expected = evaluate_model(layers(2).bytes(), {random_tensor(DType::f32, {5, 8}, 1)})[0];
  EXPECT_EQ(difference(run(*open(layers(2), gpu()), 5), expected, DType::f32), "");
}

TEST(Weights, WorkOnThemAloneIsDoneOnce) {
  const auto model = ModelBuilder()
                         .input("x", DType::f32, {"rows", 8})
                         .initializer("table", random_tensor(DType::f32, {8, 200}, 2))
                         .initializer("places", HostTensor::from_integers(DType::i64, {2, 1}, {5, 1}))
                         .initializer("patches", random_tensor(DType::f32, {2, 200}, 3))
                         .node("ScatterND", {"table", "places", "patches"}, {"patched"})
                         .node("Softmax", {"patched"}, {"mask"})
                         .node("MatMul", {"x", "mask"}, {"y"})
                         .output("y");
  const auto folded = open(model, gpu()), unfolded = open(model, gpu(), 1 << 30);
  EXPECT_EQ(difference(run(*folded, 5), run(*unfolded, 5), DType::f32), "");
  EXPECT_EQ(folded->stats().dispatches, 1U);
  EXPECT_EQ(unfolded->stats().dispatches, 4U);
  const uint64_t bytes = folded->stats().weight_bytes;
  run(*folded, 100);
  EXPECT_EQ(folded->stats().variants, 2U);
  EXPECT_EQ(folded->stats().weight_bytes, bytes);
}

}  // namespace
}  // namespace weft::test
