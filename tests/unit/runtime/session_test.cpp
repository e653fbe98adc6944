#include <gtest/gtest.h>

#include <cmath>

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

std::unique_ptr<Session> open(const ModelBuilder& model, std::shared_ptr<Device> device = gpu(),
                              SessionOptions options = {}) {
  return Session::create(std::move(device), std::make_shared<onnx::MemoryFiles>(model.bytes()), std::move(options))
      .wait();
}

HostTensor run(Session& session, const Feeds& feeds) { return *session.run(feeds, {}).wait()[0].tensor().host; }

HostTensor tokens(int64_t length) { return random_tensor(DType::f32, {1, length, 48}, 1); }

// Self-attention and a norm. Its weights are large enough to stay in the file.
ModelBuilder encoder() {
  ModelBuilder model;
  model.input("x", DType::f32, {"batch", "length", 48});
  for (const std::string name : {"q", "k", "v"}) {
    model.initializer("w" + name, random_tensor(DType::f32, {48, 48}, name[0]))
        .node("MatMul", {"x", "w" + name}, {name});
  }
  return model.initializer("gain", random_tensor(DType::f32, {48}, 2))
      .node("Transpose", {"k"}, {"kt"}, {{"perm", {0, 2, 1}}})
      .node("MatMul", {"q", "kt"}, {"scores"})
      .node("Softmax", {"scores"}, {"weights"})
      .node("MatMul", {"weights", "v"}, {"mixed"})
      .node("LayerNormalization", {"mixed", "gain"}, {"y"})
      .output("y");
}

TEST(Session, ManyLengthsShareFewVariantsAndRepeatsCreateNothing) {
  const auto device = std::make_shared<DryRunDevice>();
  const auto session = open(encoder(), device);
  for (int64_t length = 5; length <= 128; ++length) run(*session, {{"x", Tensor(tokens(length))}});
  EXPECT_LE(session->stats().variants, 3U);
  EXPECT_EQ(session->stats().dispatches, 3U) << "Q, K and V at once, attention, and the norm";

  const DryRunDevice::Counts before = device->counts();
  for (const int64_t length : {5, 128, 64, 65, 5}) run(*session, {{"x", Tensor(tokens(length))}});
  EXPECT_EQ(device->counts().pipelines, before.pipelines);
  EXPECT_EQ(device->counts().buffers, before.buffers);
  EXPECT_EQ(device->counts().bind_groups, before.bind_groups);
  EXPECT_EQ(session->stats().peak_bytes, device->counts().peak_bytes);
}

TEST(Session, FreesEverything) {
  const auto device = std::make_shared<DryRunDevice>();
  run(*open(encoder(), device), {{"x", Tensor(tokens(9))}});
  EXPECT_EQ(device->counts().live_bytes, 0U);
}

TEST(Session, ALaterVariantReadsWeightsThatAnEarlierOnePacked) {
  const HostTensor w = random_tensor(DType::f32, {40, 40}, 3);
  const ModelBuilder transposed = ModelBuilder().node("Gemm", {"x", "w"}, {"a"}, {{"transB", 1}}).output("a");
  const ModelBuilder plain = ModelBuilder().node("Gemm", {"x", "w"}, {"b"}).output("b");
  const auto session = open(ModelBuilder()
                                .input("flag", DType::boolean, {})
                                .input("x", DType::f32, {3, 40})
                                .initializer("w", w)
                                .node("If", {"flag"}, {"y"}, {{"then_branch", transposed}, {"else_branch", plain}})
                                .output("y"));
  const HostTensor x = random_tensor(DType::f32, {3, 40}, 4);
  for (const int flag : {1, 0, 1}) {
    const ModelBuilder reference =
        ModelBuilder().input("x", x).input("w", w).node("Gemm", {"x", "w"}, {"y"}, {{"transB", flag}}).output("y");
    const HostTensor y =
        run(*session, {{"flag", Tensor(HostTensor::from_integers(DType::boolean, {}, {flag}))}, {"x", Tensor(x)}});
    EXPECT_EQ(difference(y, evaluate_model(reference.bytes(), {x, w})[0], DType::f32), "");
  }
  EXPECT_EQ(session->stats().weight_bytes, w.bytes().size());
}

TEST(Session, ASizeFromGpuDataBreaksThePlanOnceAndBecomesASymbol) {
  const auto session = open(ModelBuilder()
                                .input("x", DType::f32, {1, 1})
                                .ints("flat", {1})
                                .node("MatMul", {"x", "x"}, {"square"})
                                .node("Cast", {"square"}, {"count"}, {{"to", DType::i64}})
                                .node("Reshape", {"count", "flat"}, {"shape"})
                                .node("Expand", {"x", "shape"}, {"y"})
                                .output("y"));
  for (const int64_t x : {2, 5, 3}) {
    const HostTensor y = run(*session, {{"x", Tensor(HostTensor::from_integers(DType::f32, {1, 1}, {x}))}});
    EXPECT_EQ(difference(y, HostTensor::from_integers(DType::f32, {1, x * x}, Extents(x * x, x)), DType::f32), "");
  }
  EXPECT_EQ(session->stats().variants, 2U) << "one before the break and one after";
  const uint64_t buffers = session->stats().buffers;
  session->run({{"x", Tensor(HostTensor::from_integers(DType::f32, {1, 1}, {3}))}}, {.keep_on_gpu = {"y"}}).wait();
  session->run({{"x", Tensor(HostTensor::from_integers(DType::f32, {1, 1}, {3}))}}, {.keep_on_gpu = {"y"}}).wait();
  EXPECT_EQ(session->stats().buffers, buffers + 1) << "the second result reuses the first one's buffer";
}

TEST(Session, OutputsLeftOnTheGpuFeedTheNextRun) {
  const auto session = open(encoder());
  const Datum on_gpu = session->run({{"x", Tensor(tokens(7))}}, {.keep_on_gpu = {"y"}}).wait()[0];
  ASSERT_FALSE(on_gpu.tensor().host);
  const HostTensor expected = run(*session, {{"x", Tensor(download(on_gpu.tensor()).wait())}});
  EXPECT_TRUE(run(*session, {{"x", on_gpu}}).same_content(expected));
}

TEST(Session, HalfPrecisionSquaresDoNotOverflowWithFusionOnOrOff) {
  const ModelBuilder model = ModelBuilder()
                                 .input("x", DType::f16, {2})
                                 .node("Mul", {"x", "x"}, {"squares"})
                                 .node("ReduceSum", {"squares"}, {"sum"})
                                 .node("Sqrt", {"sum"}, {"length"})
                                 .node("Div", {"x", "length"}, {"y"})
                                 .output("y");
  for (const bool fuse : {true, false}) {
    const HostTensor y = run(*open(model, gpu(), {.fuse = fuse}),
                             {{"x", Tensor(HostTensor::from_reals(DType::f16, {2}, {3000, 4000}))}});
    EXPECT_EQ(difference(y, HostTensor::from_reals(DType::f16, {2}, {0.6, 0.8}), DType::f16), "") << fuse;
  }
}

TEST(Session, TheRatioOfTwoTinyHalfPrecisionResultsIsNotNaN) {
  const ModelBuilder model = ModelBuilder()
                                 .input("x", DType::f16, {2, 1})
                                 .node("Exp", {"x"}, {"tiny"})
                                 .node("Split", {"tiny"}, {"a", "b"}, {{"num_outputs", 2}})
                                 .node("Div", {"a", "b"}, {"y"})
                                 .output("y");
  const HostTensor x = HostTensor::from_reals(DType::f16, {2, 1}, {-30, -29});
  const HostTensor ratio = HostTensor::from_reals(DType::f16, {1, 1}, {std::exp(-1)});
  EXPECT_EQ(difference(run(*open(model), {{"x", Tensor(x)}}), ratio, DType::f16), "");
}

TEST(Session, APlanOverBudgetIsRefusedAndASmallerOneStillRuns) {
  const auto device = std::make_shared<DryRunDevice>();
  const auto session = open(encoder(), device, {.memory_budget = 100 << 10});
  EXPECT_THROW(run(*session, {{"x", Tensor(tokens(1000))}}), Error);
  EXPECT_LT(device->counts().peak_bytes, 100U << 10U);
  EXPECT_EQ(run(*session, {{"x", Tensor(tokens(70))}}).shape(), (Extents{1, 70, 48}));
}

TEST(Session, AConstantOutputIsTheCallersOwn) {
  const auto session = open(ModelBuilder().ints("c", {7}).node("Neg", {"c"}, {"y"}).output("y"));
  run(*session, {}).set_integer(0, 1);
  EXPECT_EQ(run(*session, {}).integer(0), -7);
}

}  // namespace
}  // namespace weft::test
