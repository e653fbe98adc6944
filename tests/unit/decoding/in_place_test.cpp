#include <gtest/gtest.h>

#include <random>

#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/device/forwarding_device.h"
#include "runtime/generation/generation.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

class WatchedQueue final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  void submit(std::span<const Dispatch> dispatches, std::span<const Copy> copies) override {
    ++submissions;
    for (const Copy& copy : copies) copied_bytes += copy.from.size;
    submitted.insert(submitted.end(), dispatches.begin(), dispatches.end());
    inner()->submit(dispatches, copies);
  }
  void expect_submission(std::span<const Dispatch> dispatches) override {
    expected.insert(expected.end(), dispatches.begin(), dispatches.end());
  }
  void start_over() {
    submissions = copied_bytes = 0;
    submitted.clear();
    expected.clear();
  }

  uint64_t submissions = 0, copied_bytes = 0;
  std::vector<Dispatch> submitted, expected;
};

// Two recurrent states of one size, of which the second follows the first. y has a number for each row.
struct Recurrence {
  using States = std::vector<Datum>;

  explicit Recurrence(std::shared_ptr<Device> inner, int64_t width = 50, DType type = DType::f32)
      : width(width), type(type), device(std::make_shared<WatchedQueue>(std::move(inner))) {
    session = Session::create(device, std::make_shared<onnx::MemoryFiles>(bytes), {.warm_up = false}).wait();
  }

  States start(int64_t rows) const { return States(2, Tensor(random_tensor(type, {rows, 3, width}, 1))); }

  States step(const States& past, uint32_t seed = 0) const {
    const HostTensor x = random_tensor(type, {past[0].tensor().shape[0], 3, 1}, seed);
    const Feeds feeds = {{"x", Tensor(x)}, {"past.a", past[0]}, {"past.b", past[1]}};
    const States results = session->run(feeds, {.keep_state_on_gpu = true}).wait();
    if (device->holds_data()) {
      const std::vector<HostTensor> expected =
          evaluate_model(bytes, {x, download(past[0].tensor()).wait(), download(past[1].tensor()).wait()});
      for (size_t i = 0; i < results.size(); ++i)
        EXPECT_EQ(difference(download(results[i].tensor()).wait(), expected[i], type), "") << i << " at " << seed;
    }
    return {results[0], results[1]};
  }

  int64_t width;
  DType type;
  std::vector<std::byte> bytes = ModelBuilder()
                                     .input("x", type, {"rows", 3, 1})
                                     .input("past.a", type, {"rows", 3, width})
                                     .input("past.b", type, {"rows", 3, width})
                                     .node("Add", {"past.a", "x"}, {"sum"})
                                     .node("Softmax", {"sum"}, {"present.a"})
                                     .node("Add", {"present.a", "past.b"}, {"present.b"})
                                     .node("ReduceMax", {"present.b"}, {"y"}, {{"keepdims", 0}})
                                     .output("present.a")
                                     .output("present.b")
                                     .output("y")
                                     .bytes();
  std::shared_ptr<WatchedQueue> device;
  std::unique_ptr<Session> session;
};

TEST(InPlace, StatesKeepTheirValuesHoweverTheyAreFedAgain) {
  for (const DType type : {DType::f32, DType::f16}) {
    const Recurrence model(gpu(), 51, type);
    struct Kept {
      Recurrence::States states;
      HostTensor first;
    };
    std::vector<Kept> kept;
    std::mt19937 random(1);
    for (uint32_t step = 0; step < 120; ++step) {
      Recurrence::States past =
          step % 30 == 0 ? model.start(1 + step / 30 * 3 % 7) : kept[random() % kept.size()].states;
      if (step % 7 == 0) past[1] = past[0];
      if (step % 11 == 0) past[0] = Tensor(download(past[0].tensor()).wait());
      const Recurrence::States present = model.step(past, step);
      kept.push_back({present, download(present[0].tensor()).wait()});
      if (kept.size() < 12) continue;
      std::swap(kept[random() % kept.size()], kept.back());
      ASSERT_TRUE(download(kept.back().states[0].tensor()).wait().same_content(kept.back().first)) << step;
      kept.pop_back();
    }
  }
}

TEST(InPlace, ASteadyStepCopiesNoStateAndMakesNothingAndIsEncodedAhead) {
  // The second has more than the pool keeps of other results.
  for (const int64_t width : {int64_t{50}, int64_t{4} << 20U}) {
    const Recurrence model(std::make_shared<DryRunDevice>(), width);
    Recurrence::States states(2, Tensor(HostTensor(DType::f32, {1, 3, width})));
    for (int step = 0; step < 4; ++step) states = model.step(states);
    const Stats before = model.session->stats();
    model.device->start_over();
    states = model.step(states);
    for (int step = 0; step < 5; ++step) {
      const std::vector<Dispatch> expected = model.device->expected;
      model.device->start_over();
      states = model.step(states);
      EXPECT_EQ(model.device->copied_bytes, sizeof(float));
      EXPECT_TRUE(model.device->submitted == expected);
    }
    EXPECT_EQ(model.session->stats().bind_groups, before.bind_groups);
    EXPECT_EQ(model.session->stats().buffers, before.buffers);
  }
}

TEST(InPlace, ALargeInputThatStaysIsNotCopiedAndStillReadAnew) {
  const auto device = std::make_shared<WatchedQueue>(gpu());
  const std::vector<std::byte> bytes =
      ModelBuilder().input("keys", DType::f32, {"length", 64}).node("ReduceMax", {"keys"}, {"y"}).output("y").bytes();
  const auto session = Session::create(device, std::make_shared<onnx::MemoryFiles>(bytes), {.warm_up = false}).wait();
  constexpr uint64_t kBytes = 300 * 64 * sizeof(float);
  const auto one = std::make_shared<Buffer>(device, kBytes, BufferUsage::storage);
  const auto other = std::make_shared<Buffer>(device, kBytes, BufferUsage::storage);
  uint32_t seed = 0;
  const auto is_copied = [&](const std::shared_ptr<Buffer>& buffer, int64_t length) {
    const HostTensor keys = random_tensor(DType::f32, {length, 64}, ++seed);
    device->write(buffer->id(), 0, keys.bytes());
    device->start_over();
    const auto y = session->run({{"keys", Tensor(DType::f32, keys.shape(), buffer)}}, {}).wait();
    EXPECT_EQ(difference(*y[0].tensor().host, evaluate_model(bytes, {keys})[0], DType::f32), "") << seed;
    return device->copied_bytes >= keys.bytes().size();
  };
  EXPECT_TRUE(is_copied(one, 290));
  EXPECT_FALSE(is_copied(one, 290));
  EXPECT_FALSE(is_copied(one, 300));
  EXPECT_TRUE(is_copied(other, 300));
  EXPECT_TRUE(is_copied(one, 300));
}

// A decoder whose only state is recurrent, of so many rows of 64 floats.
std::shared_ptr<onnx::Files> recurrent_decoder(int64_t rows) {
  return std::make_shared<onnx::MemoryFiles>(ModelBuilder()
                                                 .input("input_ids", DType::i64, {"batch", "tokens"})
                                                 .input("past.state", DType::f32, {"batch", rows, 64})
                                                 .initializer("words", random_tensor(DType::f32, {64, 64}, 1))
                                                 .ints("second", {1})
                                                 .node("Gather", {"words", "input_ids"}, {"x"})
                                                 .node("ReduceSum", {"x", "second"}, {"sum"})
                                                 .node("Add", {"sum", "past.state"}, {"present.state"})
                                                 .node("ReduceSum", {"present.state", "second"}, {"logits"})
                                                 .output("logits")
                                                 .output("present.state")
                                                 .bytes());
}

TEST(InPlace, TheBudgetCountsTheStatesOfStepsSubmittedAhead) {
  constexpr uint64_t kStateBytes = 8U << 20U;
  int refusals = 0;
  for (uint64_t budget = 3 * kStateBytes; budget < 9 * kStateBytes; budget += kStateBytes / 2) {
    const auto device = std::make_shared<DryRunDevice>();
    const auto session =
        Session::create(device, recurrent_decoder(kStateBytes / 256), {.memory_budget = budget, .warm_up = false})
            .wait();
    Generation generation(*session, {.prompts = {{1, 2, 3}}});
    try {
      for (int step = 0; step < 8; ++step) generation.next(*session, nullptr).wait();
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("memory budget"), std::string::npos) << error.what();
      ++refusals;
    }
    EXPECT_LE(device->counts().peak_bytes, budget);
  }
  EXPECT_LT(refusals, 9);
}

TEST(InPlace, AGeneratedTokenCopiesOnlyItself) {
  const auto device = std::make_shared<WatchedQueue>(std::make_shared<DryRunDevice>());
  const auto session = Session::create(device, recurrent_decoder(2), {.warm_up = false}).wait();
  Generation generation(*session, {.prompts = {{1, 2, 3}}});
  for (int step = 0; step < 12; ++step) generation.next(*session, nullptr).wait();
  const Stats before = session->stats();
  for (int step = 0; step < 12; ++step) {
    device->start_over();
    generation.next(*session, nullptr).wait();
    EXPECT_EQ(device->copied_bytes, sizeof(int64_t));
    EXPECT_EQ(device->submissions, 3U) << "the model, the sampler, and the token's way back";
  }
  EXPECT_EQ(session->stats().bind_groups, before.bind_groups);
  EXPECT_EQ(session->stats().buffers, before.buffers);
}

}  // namespace
}  // namespace weft::test
