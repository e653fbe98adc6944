#include <gtest/gtest.h>

#include <set>

#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

size_t count_shaders(const CompiledFormula& compiled) {
  std::set<std::string> texts;
  for (const kernels::Kernel& kernel : compiled.program().kernels) texts.insert(*kernel.wgsl);
  return texts.size();
}

TEST(Sharing, ConvolutionsOfOtherSizesHaveOneShader) {
  // Sides that are powers of two turn divisions into shifts, and the others do not.
  for (const std::pair<int, int>& sides : {std::pair(8, 16), std::pair(9, 14)}) {
    CompiledFormula compiled(default_limits_gpu(), [&](Leaves& in) {
      const auto layer = [&](int64_t side, int64_t channels) {
        const Value x = move_axis(in.input({2, side, side, 8}), -1, 1);
        return tanh(conv(x, in.input({channels, 8, 3, 3}), {{1, 1}, {1, 1}, {1, 1}, {1, 1}}));
      };
      return std::vector{layer(sides.first, 64), layer(sides.second, 32)};
    });
    EXPECT_EQ(compiled.kinds(), "matmul_sliced matmul_sliced");
    EXPECT_EQ(count_shaders(compiled), 1);
    EXPECT_EQ(compiled.difference(), "");
  }
}

TEST(Sharing, KeepsSymbolicSizesAndOtherFormulasApart) {
  CompiledFormula compiled(default_limits_gpu(), [](Leaves& in) {
    const Dim rows = in.symbol(5);
    return std::vector{in.input({rows, 12}) + in.input({12}), in.input({rows, 20}) + in.input({20}),
                       in.input({rows, 12}) * in.input({12})};
  });
  EXPECT_EQ(count_shaders(compiled), 2);
  EXPECT_EQ(compiled.difference(), "");
  EXPECT_EQ(compiled.difference({{9}}), "");
}

}  // namespace
}  // namespace weft::test
