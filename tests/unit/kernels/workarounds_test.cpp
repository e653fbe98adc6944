// The kernels that only some implementations of WebGPU get.
#include <gtest/gtest.h>

#include "kernels/bypasses.h"
#include "kernels/tuning.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

int64_t quads_of_workgroup_memory(const kernels::Tiling& sliced) {
  const auto layers = std::ranges::find(sliced.constants, std::string_view("LAYERS"),
                                        [](const auto& constant) { return std::string_view(constant.first); });
  return layers->second * sliced.rows * sliced.columns / 4;
}

TEST(SerialZeroing, LeavesSlicedMatmulsLittleWorkgroupMemory) {
  Target target{.tile_table = TileTable{}};
  const kernels::MatmulSize projection{1, 128, 384, 384, false};
  EXPECT_EQ(quads_of_workgroup_memory(kernels::tile_matmul(projection, false, target)), 1024);
  target.zeroes_serially = true;
  EXPECT_EQ(quads_of_workgroup_memory(kernels::tile_matmul(projection, false, target)), 128);
  for (const int64_t rows : {1, 3, 64, 100'000}) {
    for (const int64_t columns : {1, 16, 4096}) {
      for (const int64_t depth : {4, 27, 64, 4096}) {
        const int64_t quads =
            quads_of_workgroup_memory(kernels::tile_matmul({1, rows, columns, depth, false}, false, target));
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

TEST(Bypasses, LeadRoundEveryForkAndNothingElse) {
  const std::string plain = "// fn { else\nfn f(a: bool) { if (a) { g(); } }\n";
  EXPECT_EQ(kernels::with_bypasses(plain), plain);
  EXPECT_EQ(kernels::with_bypasses("fn f(a: bool) { if (a) { g(); }\n else if (b) { h(); } else { i(); } j(); }"),
            "fn f(a: bool) { if (sizes[0].y == 0u) { return; } "
            "if (sizes[0].y != 0u) { if (a) { g(); }\n else if (b) { h(); } else { i(); } } j(); }");
  EXPECT_EQ(kernels::with_bypasses("fn f() -> vec4<f32> { if (a && b) { return c; } else { return d; } }"),
            "fn f() -> vec4<f32> { if (sizes[0].y == 0u) { return vec4<f32> (); } "
            "if (a && b) { return c; } else { return d; } }");
}

TEST(Bypasses, ChangeNoResult) {
  Target target = default_limits_gpu()->info().target;
  target.needs_bypasses = true;
  target.limits.max_binding_size = 4096;
  CompiledFormula compiled(with_target(default_limits_gpu(), target), [](Leaves& in) {
    const Value joined = concat({in.input({40, 30}), in.input({40, 3}), in.input({40, 2})}, 1);
    return std::vector{softmax(matmul(joined, in.input({35, 6})))};
  });
  EXPECT_NE(compiled.program().kernels[0].wgsl.find("sizes[0].y != 0u"), std::string::npos);
  EXPECT_EQ(compiled.difference(), "");
}

}  // namespace
}  // namespace weft::test
