#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/device/forwarding_device.h"
#include "runtime/executor.h"
#include "runtime/generation/text_model.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "unit/decoding/decoder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

// Counts the shaders that a call would wait for, holds back the others on request, and keeps a record in memory.
class WatchedCompiler final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  PipelineId compile(const std::string& wgsl, std::span<const Access> layout) override {
    ++awaited;
    return inner()->compile(wgsl, layout);
  }
  PipelineId compile_aside(const std::string& wgsl, std::span<const Access> layout) override {
    return *aside.insert(inner()->compile_aside(wgsl, layout)).first;
  }
  bool is_compiling(PipelineId pipeline) override { return is_slow && aside.contains(pipeline); }
  Task<> settle_pipeline(PipelineId pipeline) override {
    if (aside.contains(pipeline) && refuses) fail(ErrorKind::device, "a shader did not compile");
    EXPECT_FALSE(is_compiling(pipeline));
    aside.erase(pipeline);
    co_await inner()->settle_pipeline(pipeline);
  }
  Task<> give_way() override {
    events += "give_way ";
    co_return;
  }
  Task<> read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) override {
    events += "read ";
    return inner()->read(ranges, destinations);
  }
  Task<std::string> load_record(std::string /*name*/) override { co_return record; }
  void save_record(const std::string& /*name*/, const std::string& text) override { record = text; }

  int awaited = 0;
  std::set<PipelineId> aside;
  bool is_slow = false, refuses = false;
  std::string record, events;
};

// Its schedules depend on the number of rows.
struct Perceptron {
  explicit Perceptron(std::shared_ptr<Device> inner, SessionOptions options = {.adapts = true},
                      const std::string& record = "")
      : device(std::make_shared<WatchedCompiler>(std::move(inner))) {
    device->record = record;
    session = Session::create(device, std::make_shared<onnx::MemoryFiles>(bytes), std::move(options)).wait();
  }

  void run(int64_t batch, int64_t length) const {
    const HostTensor x = random_tensor(DType::f32, {batch, length, 24}, length);
    const std::vector<Datum> y = session->run({{"x", Tensor(x)}}, {}).wait();
    if (!device->holds_data()) return;
    EXPECT_EQ(difference(*y[0].tensor().host, evaluate_model(bytes, {x})[0], DType::f32), "")
        << batch << " x " << length;
  }

  std::string schedule_at(int64_t length) const {
    std::string found;
    const Observer observer{.on_stage = [&](const Replay& replay, const auto&) {
      found = describe(replay.variant().program.steps[0].schedule);
    }};
    session->observe({{"x", Tensor(HostTensor(DType::f32, {1, length, 24}))}}, observer).wait();
    return found;
  }

  // The batch and the length that the plan for this length was made for.
  std::vector<int64_t> hints_at(int64_t length) const {
    std::vector<int64_t> found;
    const Observer observer{
        .on_stage = [&](const Replay& replay, const auto&) { found = replay.variant().stage.symbols->hints(); }};
    session->observe({{"x", Tensor(HostTensor(DType::f32, {1, length, 24}))}}, observer).wait();
    return found;
  }

  std::vector<std::byte> bytes = ModelBuilder()
                                     .input("x", DType::f32, {"batch", "length", 24})
                                     .initializer("w", random_tensor(DType::f32, {24, 48}, 1))
                                     .node("MatMul", {"x", "w"}, {"h"})
                                     .node("Softmax", {"h"}, {"y"})
                                     .output("y")
                                     .bytes();
  std::shared_ptr<WatchedCompiler> device;
  std::unique_ptr<Session> session;
};

void finish_idle_work(Session& session) {
  while (session.can_improve()) session.improve().wait();
}

TEST(Background, ANewSizeRunsAtOnceAndGetsItsOwnPlanLater) {
  const Perceptron model(gpu(), {.warm_up = false, .adapts = true});
  model.run(1, 20);
  const int awaited = model.device->awaited;
  model.device->is_slow = true;
  for (int call = 0; call < 5; ++call) model.run(1, 1100 + call);
  EXPECT_EQ(model.session->stats().variants, 1U);
  model.device->is_slow = false;
  // Calls alone bring it about, in a program that is never idle.
  while (model.session->stats().variants == 1) model.run(1, 1100);
  EXPECT_EQ(model.device->awaited, awaited);
  EXPECT_EQ(model.schedule_at(1100), Perceptron(gpu(), {.warm_up = false}).schedule_at(1100));
  EXPECT_NE(model.hints_at(1100), model.hints_at(20));
}

TEST(Background, ACallRunsOnThePlanThatWasMadeForTheNearestSize) {
  // The second is of the same class as the long call.
  for (const int64_t length : {5, 66}) {
    const Perceptron model(std::make_shared<DryRunDevice>());
    model.run(1, length);
    finish_idle_work(*model.session);
    EXPECT_EQ(model.hints_at(length + 2), std::vector{length});
    EXPECT_EQ(model.hints_at(1000), (std::vector<int64_t>{2, 256})) << "beside a plan for " << length;
  }
}

TEST(Background, PlanningGoesOnWhileTheGpuWorksOnAStopgap) {
  const Perceptron model(gpu(), {.warm_up = false, .adapts = true});
  model.device->is_slow = true;
  const auto events_of = [&](int64_t length) {
    model.device->events.clear();
    model.run(1, length);
    return model.device->events;
  };
  EXPECT_EQ(events_of(20), "read ");
  EXPECT_EQ(events_of(1100), "read ") << "one call is not worth a plan";
  EXPECT_EQ(events_of(1100), "give_way read ");
  EXPECT_EQ(events_of(20), "read ") << "this call has its plan";
}

TEST(Background, RunsNearTheGeneralPlansSizeLeaveTheirOwnForAnIdleTime) {
  const Perceptron model(std::make_shared<DryRunDevice>());
  model.device->events.clear();
  for (int call = 0; call < 3; ++call) model.run(1, 400);
  EXPECT_EQ(model.device->events, "read read read ");
  finish_idle_work(*model.session);
  EXPECT_EQ(model.hints_at(400), std::vector<int64_t>{400});
}

TEST(Background, AGeneralPlanServesEveryBatchAndLength) {
  const Perceptron model(gpu());
  model.session->tune(nullptr).wait();
  model.run(1, 20);
  const int awaited = model.device->awaited;
  model.device->is_slow = true;
  for (const int64_t batch : {1, 2, 7}) {
    for (const int64_t length : {1, 2, 65}) model.run(batch, length);
  }
  EXPECT_EQ(model.device->awaited, awaited);
}

// A decoder with 4-bit weights, grouped attention and a mixture of experts, each of which has forms for few rows.
std::vector<std::byte> text_model(bool has_all_logits = false) {
  constexpr int64_t kWidth = 64, kWords = 512, kExperts = 8;
  const auto floats = [](const Extents& shape) { return random_tensor(DType::f32, shape, 1); };

  ModelBuilder model;
  model.input("input_ids", DType::i64, {"batch", "tokens"}).input("attention_mask", DType::i64, {"batch", "total"});
  for (const char* name : {"past.key", "past.value"}) model.input(name, DType::f32, {"batch", 2, "past", kWidth / 2});
  return model.initializer("words", floats({kWords, kWidth}))
      .initializer("router", floats({kWidth, kExperts}))
      .initializer("experts", floats({kExperts, kWidth, kWidth}))
      .initializer("codes", random_bytes({kWords, kWidth / 32, 16}, 1))
      .initializer("scales", floats({kWords * kWidth / 32}))
      .initializer("one", HostTensor::from_integers(DType::i64, {}, {1}))
      .initializer("last", HostTensor::from_integers(DType::i64, {}, {-1}))
      .ints("row", {1})
      .ints("by_token", {-1, kExperts})
      .node("ReduceSum", {"attention_mask", "row"}, {"lengths"})
      .node("Sub", {"lengths", "one"}, {"ends"})
      .node("Cast", {"ends"}, {"ends32"}, {{"to", 6}})
      .node("Shape", {"attention_mask"}, {"shape"})
      .node("Gather", {"shape", "one"}, {"total"})
      .node("Cast", {"total"}, {"total32"}, {{"to", 6}})
      .node("Gather", {"words", "input_ids"}, {"x"})
      .node("com.microsoft.GroupQueryAttention", {"x", "x", "x", "past.key", "past.value", "ends32", "total32"},
            {"attended", "present.key", "present.value"}, {{"num_heads", 2}, {"kv_num_heads", 2}})
      .node("MatMul", {"attended", "router"}, {"scores"})
      .node("Reshape", {"scores", "by_token"}, {"routes"})
      .node("com.microsoft.MoE", {"attended", "routes", "experts", "", "experts"}, {"mixed"}, {{"k", 2}})
      .node("Gather", {"mixed", "last"}, {"final"}, {{"axis", 1}})
      .node("com.microsoft.MatMulNBits", {has_all_logits ? "mixed" : "final", "codes", "scales"}, {"logits"},
            {{"K", kWidth}, {"N", kWords}, {"bits", 4}, {"block_size", 32}})
      .output("logits")
      .output("present.key")
      .output("present.value")
      .bytes();
}

TEST(Background, OnHardwareNoSizeWaitsForAPlanOnceTheSessionIsMade) {
  const Perceptron model(std::make_shared<DryRunDevice>());
  const auto device = std::make_shared<WatchedCompiler>(std::make_shared<DryRunDevice>());
  const auto decoder =
      Session::create(device, std::make_shared<onnx::MemoryFiles>(text_model()), {.adapts = true}).wait();
  const auto step = [&](int64_t batch, int64_t tokens, int64_t past) {
    const auto ones = [&](int64_t length) {
      return Tensor(HostTensor::from_integers(DType::i64, {batch, length}, std::vector<int64_t>(batch * length, 1)));
    };
    const Tensor cache(HostTensor(DType::f32, {batch, 2, past, 32}));
    const Feeds feeds = {{"input_ids", ones(tokens)},
                         {"attention_mask", ones(past + tokens)},
                         {"past.key", cache},
                         {"past.value", cache}};
    decoder->run(feeds, {}).wait();
  };
  const int awaited = model.device->awaited + device->awaited;
  model.device->is_slow = device->is_slow = true;
  for (const int64_t batch : {1, 2, 8}) {
    for (const int64_t length : {1, 2, 40, 2048}) {
      model.run(batch, length);
      step(batch, length, 0);
      step(batch, 1, length);
      step(batch, length, 3);
      ASSERT_EQ(model.device->awaited + device->awaited, awaited) << batch << " x " << length;
    }
  }
}

TEST(Background, GenerationsPromptsStartOnTheShadersThatWereCompiledAtLoad) {
  const auto device = std::make_shared<WatchedCompiler>(std::make_shared<DryRunDevice>());
  const auto decoder =
      Session::create(device, std::make_shared<onnx::MemoryFiles>(text_model(true)), {.adapts = true}).wait();
  const int awaited = device->awaited;
  const uint64_t plans = decoder->stats().variants;
  device->is_slow = true;
  for (const int64_t length : {40, 2, 1024}) {
    Context context;
    for (int turn = 0; turn < 2; ++turn)
      context = decoder->text_model().step(context, {HostTensor(DType::i64, {1, length})}, {}, {}).wait().context;
  }
  EXPECT_EQ(device->awaited, awaited + 1) << "only the last token's head is new";
  EXPECT_EQ(decoder->stats().variants, plans + 2);
}

TEST(Background, AfterAnIdleTimeGenerationsPromptsWaitForNoPlan) {
  const auto decoder = Session::create(std::make_shared<DryRunDevice>(),
                                       std::make_shared<onnx::MemoryFiles>(text_model(true)), {.adapts = true})
                           .wait();
  finish_idle_work(*decoder);
  const uint64_t plans = decoder->stats().variants;
  Context context;
  for (int turn = 0; turn < 2; ++turn)
    context = decoder->text_model().step(context, {HostTensor(DType::i64, {1, 40})}, {}, {}).wait().context;
  EXPECT_EQ(decoder->stats().variants, plans);
}

TEST(Background, AGeneralPlanKeepsTheKernelForFewRowsInLargerBatches) {
  const std::vector<std::byte> bytes = ModelBuilder()
                                           .input("x", DType::f32, {"batch", 64})
                                           .initializer("codes", random_bytes({40, 2, 16}, 1))
                                           .initializer("scales", random_tensor(DType::f32, {80}, 2))
                                           .node("com.microsoft.MatMulNBits", {"x", "codes", "scales"}, {"y"},
                                                 {{"K", 64}, {"N", 40}, {"bits", 4}, {"block_size", 32}})
                                           .output("y")
                                           .bytes();
  const auto device = std::make_shared<WatchedCompiler>(gpu());
  const auto session = Session::create(device, std::make_shared<onnx::MemoryFiles>(bytes), {.adapts = true}).wait();
  session->tune(nullptr).wait();
  const int awaited = device->awaited;
  device->is_slow = true;
  for (const int64_t batch : {2, 5, 256}) {
    const HostTensor x = random_tensor(DType::f32, {batch, 64}, batch);
    const std::vector<Datum> y = session->run({{"x", Tensor(x)}}, {}).wait();
    EXPECT_EQ(difference(*y[0].tensor().host, evaluate_model(bytes, {x})[0], DType::f32), "") << batch;
  }
  EXPECT_EQ(device->awaited, awaited);
}

TEST(Background, ADecoderRunsRightOnAnyPlanThatIsValid) {
  const Decoder decoder;
  const auto device = std::make_shared<WatchedCompiler>(gpu());
  const auto session = open(decoder, device, {.warm_up = false, .adapts = true});
  Conversation talk(*session, decoder);
  talk.step(3, 0);
  talk.step(70, 1);
  const int awaited = device->awaited;
  device->is_slow = true;
  for (const int64_t tokens : {2, 9}) EXPECT_EQ(talk.checked_step(tokens, tokens), "");
  EXPECT_EQ(device->awaited, awaited);
}

TEST(Background, TheFirstCallOnSoftwareAndRepeatableSessionsWaitForTheirOwnPlans) {
  const Perceptron first(gpu()), repeatable(std::make_shared<DryRunDevice>(), {});
  first.run(1, 1100);
  EXPECT_EQ(first.session->stats().variants, gpu()->info().software ? 2U : 1U);
  for (const int64_t length : {20, 1100}) repeatable.run(1, length);
  EXPECT_EQ(repeatable.session->stats().variants, 2U);
  EXPECT_FALSE(repeatable.session->can_improve());
}

TEST(Background, APlanThatFailsLeavesTheStopgapInUse) {
  const Perceptron model(gpu());
  model.run(1, 20);
  model.device->refuses = true;
  model.run(1, 1100);
  finish_idle_work(*model.session);
  model.run(1, 1100);
  EXPECT_FALSE(model.session->can_improve());
  EXPECT_EQ(model.session->stats().variants, 1U);
}

TEST(Tuning, WinnersAreRecordedAndAStaleOrDamagedRecordIsIgnored) {
  const SessionOptions plain = {.warm_up = false, .uses_tuning = true};
  const Perceptron tuned(gpu(), {.warm_up = false, .adapts = true});
  const std::string estimated = tuned.schedule_at(40);
  tuned.session->tune(nullptr).wait();
  tuned.run(1, 40);
  const std::string record = tuned.device->record, winner = tuned.schedule_at(40);
  ASSERT_TRUE(record.ends_with(" " + winner + "\n")) << record;
  EXPECT_EQ(Perceptron(gpu(), plain, record).schedule_at(40), winner);

  const std::string start = record.substr(0, record.size() - winner.size() - 1);
  const std::string other = "matmul_tiled TILE_ROWS=128 TILE_COLUMNS=64 ROWS_EACH=8 QUADS_EACH=2 STEP=16 SPLITS=1";
  ASSERT_NE(other, estimated);
  const Perceptron told(gpu(), plain, start + other + "\n");
  EXPECT_EQ(told.schedule_at(40), other);
  told.run(1, 40);
  EXPECT_EQ(Perceptron(gpu(), {.warm_up = false}, start + other + "\n").schedule_at(40), estimated);
  for (const std::string& bad : {"weft 0.0.1" + start.substr(start.find(' ', 5)) + other + "\n", start + other,
                                 start + "matmul_tiled TILE_ROWS=7\n", start + "\n\n \nzz\n", std::string("\xff\n")})
    EXPECT_EQ(Perceptron(gpu(), plain, bad).schedule_at(40), estimated) << bad;
}

}  // namespace
}  // namespace weft::test
