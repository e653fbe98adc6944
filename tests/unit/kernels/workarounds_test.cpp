// The kernels that only some implementations of WebGPU get.
#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

int64_t quads_of_workgroup_memory(int64_t rows, int64_t columns, int64_t depth, bool zeroes_serially = true) {
  Graph graph;
  const Value product =
      matmul(input(graph, 0, DType::f32, {rows, depth}), input(graph, 1, DType::f32, {depth, columns}));
  const Target target{
      .limits = {1ULL << 31U, 1ULL << 31U}, .preferred_schedule = "matmul_sliced", .zeroes_serially = zeroes_serially};
  const kernels::Schedule sliced = compiler::generate({product.node()}, target).wait().program.steps[0].schedule;
  return sliced["LAYERS"] * sliced["DOWN"] * sliced["ROWS_EACH"] * sliced["ACROSS"];
}

TEST(SerialZeroing, LeavesSlicedMatmulsLittleWorkgroupMemory) {
  EXPECT_EQ(quads_of_workgroup_memory(128, 384, 384, false), 1024);
  EXPECT_EQ(quads_of_workgroup_memory(128, 384, 384), 128);
  for (const int64_t rows : {1, 3, 64, 100'000}) {
    for (const int64_t columns : {1, 16, 4096}) {
      for (const int64_t depth : {4, 27, 64, 4096}) {
        const int64_t quads = quads_of_workgroup_memory(rows, columns, depth);
        EXPECT_GT(quads, 0);
        EXPECT_LE(quads, 256);
      }
    }
  }
}

TEST(SerialZeroing, SlicesThatTakeTurnsMatchTheEvaluator) {
  Target target = default_limits_gpu()->info().target;
  target.zeroes_serially = true;
  CompiledFormula compiled(with_target(default_limits_gpu(), target), [](Leaves& in) {
    return std::vector{matmul(in.input({9, 520}), in.input({520, 37})), matmul(in.input({70, 50}), in.input({50, 5})),
                       matmul(in.input({67, 8}), in.input({8, 33}))};
  });
  EXPECT_EQ(compiled.kinds(), "matmul_sliced matmul_sliced matmul_sliced");
  EXPECT_EQ(compiled.difference(), "");
}

TEST(Bypasses, ChangeNoResult) {
  Target target = default_limits_gpu()->info().target;
  target.needs_bypasses = true;
  target.limits.max_binding_size = 4096;
  CompiledFormula compiled(with_target(default_limits_gpu(), target), [](Leaves& in) {
    const Value joined = concat({in.input({40, 30}), in.input({40, 3}), in.input({40, 2})}, 1);
    return std::vector{softmax(matmul(joined, in.input({35, 6})))};
  });
  EXPECT_NE(compiled.program().kernels[0].wgsl->find("sizes[0].y != 0u"), std::string::npos);
  EXPECT_EQ(compiled.difference(), "");
}

}  // namespace
}  // namespace weft::test
