// What a run costs must follow its job. These count, and time nothing.
#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/executor.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

std::unique_ptr<Session> start(const ModelBuilder& model, std::shared_ptr<Device> device = gpu(),
                               SessionOptions options = {}) {
  return Session::create(std::move(device), std::make_shared<onnx::MemoryFiles>(model.bytes()), std::move(options))
      .wait();
}

HostTensor first_output(Session& session, const Feeds& feeds) {
  return *session.run(feeds, {}).wait()[0].tensor().host;
}

size_t atoms_in(const Expr& size) {
  size_t count = 0;
  for (const Term& term : size.terms()) {
    for (const AtomRef& factor : term.factors) count += 1 + atoms_in(factor->dividend);
  }
  return count;
}

// The most atoms in any size that the kernels of a run are given.
size_t longest_size(const ModelBuilder& model, const Feeds& feeds) {
  size_t longest = 0;
  const Observer observer{false, [&](const Replay& replay, const std::vector<double>& /*milliseconds*/) {
                            for (const kernels::Kernel& kernel : replay.variant().program.kernels) {
                              for (const Expr& size : kernel.uniforms) longest = std::max(longest, atoms_in(size));
                            }
                          }};
  start(model, std::make_shared<DryRunDevice>(), {.warm_up = false, .observer = &observer})->run(feeds, {}).wait();
  return longest;
}

// As in EnCodec, each convolution's input is padded by an amount that floats compute from its length.
ModelBuilder padded_convolutions(int count) {
  ModelBuilder model;
  model.input("x0", DType::f32, {1, 2, "length"})
      .initializer("w", random_tensor(DType::f32, {2, 2, 3}, 1))
      .initializer("three", HostTensor::from_reals(DType::f32, {}, {3}))
      .ints("before", {0, 0, 1, 0, 0});
  for (int i = 0; i < count; ++i) {
    const auto own = [&](const char* name) { return format("{}{}", name, i); };
    model.node("Shape", {own("x")}, {own("length")}, {{"start", 2}})
        .node("Cast", {own("length")}, {own("real")}, {{"to", DType::f32}})
        .node("Mod", {own("real"), "three"}, {own("rest")}, {{"fmod", 1}})
        .node("Cast", {own("rest")}, {own("after")}, {{"to", DType::i64}})
        .node("Concat", {"before", own("after")}, {own("pads")}, {{"axis", 0}})
        .node("Pad", {own("x"), own("pads")}, {own("padded")}, {{"mode", "reflect"}})
        .node("Conv", {own("padded"), "w"}, {format("x{}", i + 1)});
  }
  return model.output(format("x{}", count));
}

TEST(Costs, SizesStayShortHoweverManyLayersAddToThem) {
  const Feeds feeds = {{"x0", Tensor(HostTensor(DType::f32, {1, 2, 64}))}};
  EXPECT_EQ(longest_size(padded_convolutions(48), feeds), longest_size(padded_convolutions(16), feeds));
}

TEST(Costs, AbbreviatedSizesFollowTheInput) {
  const ModelBuilder model = padded_convolutions(9);
  const auto session = start(model);
  for (const int64_t length : {22, 40, 31}) {
    const HostTensor x = random_tensor(DType::f32, {1, 2, length}, 2);
    EXPECT_EQ(
        difference(first_output(*session, {{"x0", Tensor(x)}}), evaluate_model(model.bytes(), {x})[0], DType::f32), "");
  }
  EXPECT_EQ(session->stats().variants, 1U);
}

TEST(Costs, PiecesOfGivenLengthsHaveShortOffsets) {
  const ModelBuilder model = ModelBuilder()
                                 .input("x", DType::f32, {"total"})
                                 .input("lengths", DType::i64, {"pieces"})
                                 .node("SplitToSequence", {"x", "lengths"}, {"pieces"})
                                 .node("SequenceErase", {"pieces"}, {"fewer"})
                                 .node("ConcatFromSequence", {"fewer"}, {"y"}, {{"axis", 0}})
                                 .output("y");
  const auto feeds = [](const Extents& lengths) {
    int64_t total = 0;
    for (const int64_t length : lengths) total += length;
    return Feeds{{"x", Tensor(random_tensor(DType::f32, {total}, 3))},
                 {"lengths", Tensor(HostTensor::from_integers(DType::i64, {std::ssize(lengths)}, lengths))}};
  };
  EXPECT_LE(longest_size(model, feeds(Extents(1024, 2))), 64U);

  const auto session = start(model);
  for (const int64_t period : {3, 4}) {
    Extents lengths;
    for (int64_t i = 0; i < 20; ++i) lengths.push_back(1 + i % period);
    const Feeds given = feeds(lengths);
    const HostTensor y = first_output(*session, given), x = *given.at("x").tensor().host;
    ASSERT_EQ(y.size(), x.size() - lengths.back());
    for (int64_t i = 0; i < y.size(); ++i) EXPECT_EQ(y.real(i), x.real(i));
  }
  EXPECT_EQ(session->stats().variants, 1U);
}

// Each iteration puts the negated row `i` of x at the front of the result, then moves the last one there too.
ModelBuilder sequence_loop() {
  const ModelBuilder body = ModelBuilder()
                                .input("i", DType::i64, {})
                                .input("goes_on", DType::boolean, {})
                                .sequence_input("so_far", DType::f32)
                                .node("SequenceAt", {"rows", "i"}, {"row"})
                                .node("Neg", {"row"}, {"negated"})
                                .node("SequenceInsert", {"so_far", "row"}, {"longer"})
                                .node("SequenceInsert", {"longer", "negated", "zero"}, {"longest"})
                                .node("SequenceErase", {"longest"}, {"kept"})
                                .node("SequenceLength", {"kept"}, {"count"})
                                .node("Identity", {"goes_on"}, {"continues"})
                                .output("continues")
                                .sequence_output("kept", DType::f32)
                                .output("count");
  return ModelBuilder()
      .input("x", DType::f32, {"rows", 2})
      .initializer("zero", HostTensor(DType::i64, {}))
      .node("SplitToSequence", {"x"}, {"rows"})
      .node("SequenceLength", {"rows"}, {"trips"})
      .node("SequenceEmpty", {}, {"empty"})
      .node("Loop", {"trips", "", "empty"}, {"all", "counts"}, {{"body", body}})
      .node("ConcatFromSequence", {"all"}, {"y"}, {{"axis", 0}})
      .output("y")
      .output("counts");
}

TEST(Costs, ALoopThatCarriesASequenceCompilesItsBodyOnce) {
  const auto session = start(sequence_loop());
  const auto variants_for = [&](int64_t rows) {
    const uint64_t before = session->stats().variants;
    const HostTensor x = random_tensor(DType::f32, {rows, 2}, 4);
    const std::vector<Datum> outputs = session->run({{"x", Tensor(x)}}, {}).wait();
    for (int64_t i = 0; i < rows; ++i) {
      EXPECT_EQ(outputs[0].tensor().host->real(2 * i), -x.real(2 * (rows - 1 - i)));
      EXPECT_EQ(outputs[1].tensor().host->integer(i), i + 1);
    }
    return session->stats().variants - before;
  };
  variants_for(3);
  EXPECT_EQ(variants_for(40), 2U) << "the stages before and after the Loop";
  EXPECT_EQ(variants_for(40), 0U);
}

TEST(Costs, ALoopsBodyMayOpenItsSequence) {
  const ModelBuilder body = ModelBuilder()
                                .input("i", DType::i64, {})
                                .input("goes_on", DType::boolean, {})
                                .sequence_input("so_far", DType::f32)
                                .node("ConcatFromSequence", {"so_far"}, {"joined"}, {{"axis", 0}})
                                .node("ReduceSum", {"joined"}, {"sum"})
                                .node("SequenceInsert", {"so_far", "sum"}, {"longer"})
                                .node("Identity", {"goes_on"}, {"continues"})
                                .output("continues")
                                .sequence_output("longer", DType::f32);
  const auto session = start(ModelBuilder()
                                 .input("x", DType::f32, {1})
                                 .ints("trips", {3})
                                 .node("SequenceConstruct", {"x"}, {"first"})
                                 .node("Loop", {"trips", "", "first"}, {"all"}, {{"body", body}})
                                 .node("ConcatFromSequence", {"all"}, {"y"}, {{"axis", 0}})
                                 .output("y"));
  EXPECT_TRUE(first_output(*session, {{"x", Tensor(HostTensor::from_reals(DType::f32, {1}, {1}))}})
                  .same_content(HostTensor::from_reals(DType::f32, {4}, {1, 1, 2, 4})));
}

ModelBuilder negation() { return ModelBuilder().input("x", DType::f32, {"n"}).node("Neg", {"x"}, {"y"}).output("y"); }

Feeds floats_of(int64_t count) { return {{"x", Tensor(HostTensor::uninitialized(DType::f32, {count}))}}; }

TEST(Costs, RunsWithOnlyGpuOutputsWaitNowAndThen) {
  struct WaitCounter : DryRunDevice {
    Task<> finish() override {
      ++waits;
      co_return;
    }
    int waits = 0;
  };
  for (const auto& [elements, waits] : {std::pair{100, 2}, std::pair{10 << 20, 17}}) {
    const auto device = std::make_shared<WaitCounter>();
    const auto session = start(negation(), device);
    const Feeds feeds = floats_of(elements);
    for (int run = 0; run < 34; ++run) session->run(feeds, {.keep_on_gpu = {"y"}}).wait();
    EXPECT_EQ(device->waits, waits);
  }
}

TEST(Costs, ASessionGivesBackWhatOneLargeInputTook) {
  const auto device = std::make_shared<DryRunDevice>();
  const auto session = start(negation(), device);
  const Feeds large = floats_of(8 << 20), small = floats_of(2000);
  const auto held_after = [&](const Feeds& feeds, int runs) {
    for (int run = 0; run < runs; ++run) session->run(feeds, {}).wait();
    return device->counts().live_bytes;
  };
  EXPECT_GT(held_after(large, 1), 96U << 20U);
  EXPECT_LT(held_after(small, 2), 1U << 20U);

  held_after(large, 1);
  const uint64_t buffers = device->counts().buffers;
  for (int round = 0; round < 2; ++round) {
    held_after(small, 3);
    held_after(large, 1);
  }
  EXPECT_EQ(device->counts().buffers, buffers) << "large inputs that keep coming keep their memory";
  EXPECT_LT(held_after(small, 8), 1U << 20U);
}

}  // namespace
}  // namespace weft::test
