#include <gtest/gtest.h>

#include "runtime/device/dry_run_device.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

std::vector<Value> chain(Leaves& in) {
  Value x = in.input({in.symbol(32), 64});
  const Value w = in.input({64, 64});
  for (int layer = 0; layer < 12; ++layer) x = tanh(matmul(x, w) * 0.125) + x * 0.5;
  return {x};
}

TEST(Memory, IsReusedByLifetimeAndNeverReadAndWrittenAtOnce) {
  const CompiledFormula compiled(std::make_shared<runtime::DryRunDevice>(), chain);
  const kernels::Program& program = compiled.program();
  const plan::MemoryLayout layout = plan::lay_out(program, {}, plan::tensor_bytes(program, Extents{32}), {}, {});
  uint64_t total = 0;
  for (const uint64_t size : layout.arena_sizes) total += size;
  EXPECT_EQ(total, (64 * 64 + 2 * 32 * 64) * 4U) << "the weight and two activations";
  for (const kernels::Kernel& kernel : program.kernels) {
    for (const kernels::Binding& a : kernel.bindings) {
      for (const kernels::Binding& b : kernel.bindings) {
        EXPECT_TRUE(a.is_written == b.is_written ||
                    layout.places[a.tensor][0].arena != layout.places[b.tensor][0].arena);
      }
    }
  }
}

TEST(Memory, LeavesRoomForSymbolicSizesToGrow) {
  const CompiledFormula compiled(std::make_shared<runtime::DryRunDevice>(), chain);
  const auto bytes = [&](int64_t length) { return plan::tensor_bytes(compiled.program(), Extents{length}); };
  const plan::MemoryLayout layout = plan::lay_out(compiled.program(), {}, bytes(33), {}, {});
  EXPECT_TRUE(layout.holds(bytes(40)));
  EXPECT_FALSE(layout.holds(bytes(41)));
}

TEST(Launches, BoundTheWorkOfEachSubmission) {
  const CompiledFormula compiled(std::make_shared<runtime::DryRunDevice>(), [](Leaves& in) {
    return std::vector{matmul(in.input({4096, 4096}), in.input({4096, 4096}))};
  });
  const plan::Launches plan = plan::plan_launches(compiled.program(), {}, {}, 5e10);
  ASSERT_EQ(plan.launches.size(), 3U);
  EXPECT_EQ(plan.submission_ends, (std::vector<size_t>{1, 2, 3}));
  uint32_t next = 0;
  for (const plan::Launch& launch : plan.launches) {
    EXPECT_EQ(plan.uniforms[launch.uniform_offset / 4], next);
    next = plan.uniforms[launch.uniform_offset / 4 + 1];
  }
  EXPECT_EQ(next, compiled.program().kernels[0].workgroups.constant());
}

TEST(Limits, TensorsLargerThanABindingAreStoredInSegments) {
  Target target = default_limits_gpu()->info().target;
  target.limits.max_binding_size = 4096;
  target.limits.max_buffer_size = 8192;
  target.limits.max_workgroups_per_dimension = 4;
  CompiledFormula compiled(with_target(default_limits_gpu(), target), [](Leaves& in) {
    return std::vector{layer_norm(transpose(matmul(in.input({in.symbol(61), 30}), in.input({30, 45}))))};
  });
  EXPECT_EQ(compiled.difference(), "");
  EXPECT_EQ(compiled.difference(Extents{57}), "");
  EXPECT_EQ(compiled.program().tensors[0].segments, 3U);
  EXPECT_FALSE(compiled.admits({20}));
}

}  // namespace
}  // namespace weft::test
