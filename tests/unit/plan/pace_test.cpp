#include "runtime/device/pace.h"

#include <gtest/gtest.h>

#include "ir/recurrent.h"
#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/session.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using plan::kFirstSubmissionCost;
using plan::kLargestSubmission;
using runtime::Pace;
using enum Pace::Start;

TEST(Pace, SettlesAfterOneRunOnAnyDevice) {
  constexpr plan::Work kWork{2e11, 2e11};
  for (const double speed : {5e9, 3e10, 2e11, 5e13}) {
    Pace pace(cautious, 0);
    EXPECT_LT(pace.submission_limit() / speed, 2) << speed;
    pace.note_time(kWork, kWork.flops / speed);
    const double settled = pace.submission_limit();
    EXPECT_LE(settled / speed, 1) << speed;
    EXPECT_TRUE(settled == kLargestSubmission || settled / speed > 0.125) << speed;
    for (const double noise : {1.5, 1.0}) pace.note_time(kWork, noise * kWork.flops / speed);
    EXPECT_EQ(pace.submission_limit(), settled) << speed;
  }
}

TEST(Pace, TrustsArithmeticToScaleButNotTraffic) {
  Pace pace(cautious, 0);
  pace.note_time({0, 1e10}, 0.001);
  EXPECT_EQ(pace.submission_limit(), 2 * kFirstSubmissionCost);
  pace.note_time({1e3, 1e5}, 0.5);
  EXPECT_EQ(pace.submission_limit(), 2 * kFirstSubmissionCost) << "a small run is mostly latency";
  pace.note_time({3e9, 3e9}, 0.002);
  EXPECT_EQ(pace.submission_limit(), kLargestSubmission);
}

TEST(Pace, KnowsWhetherEarlierWorkWasWaitedFor) {
  for (const Pace::Start start : {cautious, fixed}) {
    Pace pace(start, 0);
    pace.end(pace.begin({}));
    EXPECT_FALSE(pace.begin({}).is_behind_others);
    EXPECT_TRUE(pace.begin({}).is_behind_others);
  }
}

TEST(Pace, RecoversFromAStalledHost) {
  Pace pace(bold, 0);
  pace.note_time({3e9, 3e9}, 60);
  EXPECT_EQ(pace.submission_limit(), kFirstSubmissionCost);
  pace.note_time({3e9, 3e9}, 0.002);
  EXPECT_EQ(pace.submission_limit(), kLargestSubmission);
}

TEST(Pace, EachLossHalvesSlicesHoweverTheyGrow) {
  for (const double seconds : {1.0, 1e-3}) {
    Pace before(cautious, 0), after(cautious, 1);
    EXPECT_EQ(after.submission_limit(), before.submission_limit() / 2);
    before.note_time({2e11, 2e11}, seconds);
    after.note_time({2e11, 2e11}, seconds);
    EXPECT_EQ(after.submission_limit(), before.submission_limit() / 2);
  }
}

// Claims to be a GPU that takes no time.
class InstantGpu : public runtime::DryRunDevice {
 public:
  bool holds_data() const override { return true; }
};

TEST(Pace, ASessionsSecondRunHasFullSlicesWhereverItsResultsGo) {
  ModelBuilder model;
  model.input("x", DType::f32, {"n", 1}).input("y", DType::f32, {1, "n"});
  model.node("Add", {"x", "y"}, {"square"}).node("Relu", {"square"}, {"a"}).node("MatMul", {"a", "a"}, {"product"});
  model.node("ReduceMax", {"product"}, {"z"}).output("z");
  const runtime::Feeds feeds = {{"x", runtime::Tensor(HostTensor(DType::f32, {2048, 1}))},
                                {"y", runtime::Tensor(HostTensor(DType::f32, {1, 2048}))}};
  for (const bool stays_on_gpu : {false, true}) {
    const auto files = std::make_shared<onnx::MemoryFiles>(model.bytes());
    const auto session = runtime::Session::create(std::make_shared<InstantGpu>(), files, {.warm_up = false}).wait();
    runtime::RunOptions options;
    if (stays_on_gpu) options.keep_on_gpu = {"z"};
    const auto run = [&] {
      session->run(feeds, options).wait();
      return session->stats();
    };
    const runtime::Stats first = run(), second = run(), third = run();
    EXPECT_EQ(first.dispatches, second.dispatches + 2) << "the product starts in three parts";
    EXPECT_EQ(third.dispatches, second.dispatches);
    EXPECT_EQ(third.bind_groups, second.bind_groups);
  }
}

Formula layers(Cell cell, int64_t steps, int64_t batch, int64_t units) {
  return [=](Leaves& in) {
    Recurrence kind{.cell = cell};
    kind.activations[0].kind = Activation::Kind::sigmoid;
    const Value drive = in.input({2, in.symbol(steps), batch, kind.gates(), units});
    const Value weights = in.input({2, units, units, kind.gates()}) / units;
    return std::vector{
        recurrent(drive, weights, in.input({2, batch, kind.states(), units}), in.input({2, 3, units}), kind)};
  };
}

TEST(Recurrence, IsLaunchedByRangesOfSteps) {
  const Target roomy{.limits = {.max_buffer_size = 1U << 30U, .max_binding_size = 1U << 30U}};
  const CompiledFormula compiled(std::make_shared<runtime::DryRunDevice>(roomy), layers(Cell::lstm, 20'000, 1, 1024));
  const plan::Launches plan = plan::plan_launches(compiled.program(), Extents{20'000}, {}, kLargestSubmission);
  uint32_t next = 0;
  for (const plan::Launch& launch : plan.launches) {
    if (compiled.program().kernels[launch.kernel].kind != "recurrent") continue;
    const uint32_t first = plan.uniforms[launch.uniform_offset / 4], end = plan.uniforms[launch.uniform_offset / 4 + 1];
    EXPECT_EQ(first, std::exchange(next, end));
    EXPECT_LE(end - first, 2 * 400U);
    EXPECT_EQ(launch.workgroups, (std::array<uint32_t, 2>{2, 1}));
  }
  EXPECT_EQ(next, 2 * 20'000U);
}

// Launches end in the middle of a step, and have more sequences than a line of workgroups holds.
TEST(Recurrence, CarriesItsStatesFromLaunchToLaunch) {
  Target target = default_limits_gpu()->info().target;
  target.limits.max_workgroups_per_dimension = 4;
  target.model = {};
  for (const auto& [cell, batch] : {std::pair(Cell::lstm, 5), std::pair(Cell::gru, 3)}) {
    const std::shared_ptr<runtime::Device> device = with_target(default_limits_gpu(), target);
    device->pace() = Pace(cautious, 6);
    CompiledFormula compiled(device, layers(cell, 1000, batch, 5));
    EXPECT_EQ(compiled.difference(), "");
    EXPECT_GE(compiled.replay().dispatches().size(), compiled.program().kernels.size() + 10);
  }
}

}  // namespace
}  // namespace weft::test
