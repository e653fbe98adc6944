#include <gtest/gtest.h>

#include <cmath>

#include "assessor/assess.h"
#include "assessor/measuring/kernel_sample.h"
#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "support/model_builder.h"

namespace weft::assessor {
namespace {

// Works through a dispatch in waves of workgroups. Its times are only claimed, and dwarf those of the host.
class WaveDevice final : public runtime::DryRunDevice {
 public:
  static constexpr double kWaveMs = 1e4;

  WaveDevice(double width, double fixed_waves) : width_(width), fixed_waves_(fixed_waves) {}

  double cost_ms(const runtime::Dispatch& dispatch) const {
    return kWaveMs * (fixed_waves_ + std::ceil(static_cast<double>(workgroups_of(dispatch)) / width_));
  }

  Task<std::vector<double>> time(std::span<const runtime::Dispatch> dispatches) override {
    std::vector<double> times;
    for (const runtime::Dispatch& dispatch : dispatches) timed_ms += times.emplace_back(cost_ms(dispatch));
    co_return times;
  }

  void submit(std::span<const runtime::Dispatch> dispatches, std::span<const runtime::Copy> /*copies*/) override {
    for (const runtime::Dispatch& dispatch : dispatches) submitted_ms += cost_ms(dispatch);
  }

  double timed_ms = 0, submitted_ms = 0;

 private:
  double width_, fixed_waves_;
};

TEST(Sampler, ExtrapolatesFromASmallShareWithNoBudget) {
  const auto files = std::make_shared<onnx::MemoryFiles>(test::ModelBuilder()
                                                             .input("column", ir::DType::f32, {4096, 1})
                                                             .input("row", ir::DType::f32, {4096})
                                                             .node("Add", {"column", "row"}, {"y"})
                                                             .output("y")
                                                             .bytes());
  for (const auto& [width, fixed_waves] : {std::pair{1, 0}, {2, 0}, {12, 0}, {2, 20}, {132, 0}, {132, 2}}) {
    SCOPED_TRACE(format("{} workgroups at once, and a fixed cost of {} waves", width, fixed_waves));
    const auto real = std::make_shared<WaveDevice>(width, fixed_waves);
    const runtime::Feeds feeds = {{"column", runtime::Tensor(ir::HostTensor(ir::DType::f32, {4096, 1}))},
                                  {"row", runtime::Tensor(ir::HostTensor(ir::DType::f32, {4096}))}};
    runtime::Session::create(real, files, {}).wait()->run(feeds, {}).wait();

    const auto device = std::make_shared<WaveDevice>(width, fixed_waves);
    const Report report =
        assess({reader_of(files)}, {device->info()}, std::make_shared<runtime::PipelineKeeper>(device), {.seconds = 0})
            .wait()
            .front();
    const Timing predicted = report.steady_run.value_or(Timing());
    EXPECT_TRUE(predicted.is_extrapolated);
    EXPECT_NEAR(predicted.milliseconds / real->submitted_ms, 1, 0.3);
    EXPECT_LT(device->timed_ms, real->submitted_ms / 4);
  }
}

}  // namespace
}  // namespace weft::assessor
