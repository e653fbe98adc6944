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

TEST(Sharing, RepeatedLayersKeepTheirOwnTensorsAndSmallDifferences) {
  CompiledFormula compiled(default_limits_gpu(), [](Leaves& in) {
    std::vector<Value> results;
    Value x = in.input({in.symbol(5), 12});
    for (const auto& [start, factor] : {std::pair(0, 2), {0, 2}, {0, 2}, {1, 2}, {0, 3}, {0, 2}}) {
      const Value product = matmul(x, slice(in.input({12, 13}), 1, start, 12));
      // Only one layer subtracts its own input, and one reads the same operand twice.
      const Value other = results.size() == 2 ? x : in.input(x.shape());
      x = results.emplace_back(tanh(product * factor - other * (results.size() == 5 ? other : in.input(x.shape()))));
    }
    return results;
  });
  EXPECT_EQ(compiled.difference(), "");
  EXPECT_EQ(compiled.program().kernels[0].wgsl, compiled.program().kernels[1].wgsl);
}

TEST(Sharing, StoredMasksOfOppositeDirectionsAreKeptApart) {
  CompiledFormula compiled(default_limits_gpu(), [](Leaves& in) {
    constexpr int64_t kTokens = 130;
    const Value query = in.input({kTokens, 8}), value = in.input({kTokens, 8});
    const auto along = [&](int axis) { return coordinate(query.graph(), {kTokens, kTokens}, axis); };
    std::vector results = {along(1) <= along(0), along(0) <= along(1)};
    for (const size_t i : {0, 1}) {
      const Value scores = matmul(query, in.input({8, kTokens}));
      results.push_back(matmul(softmax(select(results[i], scores, -1e30), 1), value));
    }
    return results;
  });
  EXPECT_EQ(compiled.difference(), "");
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
