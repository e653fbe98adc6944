#include <gtest/gtest.h>

#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

// Tries the first schedule of each tier, with and without split-K, on a step between two others.
void check_alternatives(const Formula& formula, Op anchor, size_t forms) {
  CompiledFormula compiled(default_limits_gpu(), formula);
  const kernels::Program& program = compiled.program();
  const auto is_product = [](const kernels::Step& step) { return step.group.kind == passes::Group::Kind::product; };
  const auto step = static_cast<size_t>(std::ranges::find_if(program.steps, is_product) - program.steps.begin());
  ASSERT_EQ(program.steps.at(step).group.anchor->op, anchor);
  const auto other_shaders = [&] {
    std::vector<const std::string*> shaders;
    for (const kernels::Kernel& kernel : program.kernels) {
      if (kernel.step != step) shaders.push_back(kernel.wgsl.get());
    }
    return shaders;
  };
  const std::vector<const std::string*> before = other_shaders();
  ASSERT_FALSE(before.empty());

  std::set<std::pair<const kernels::Tier*, bool>> tried;
  for (const kernels::Schedule& schedule : compiled.alternatives(step)) {
    if (!tried.emplace(schedule.tier, describe(schedule).ends_with("SPLITS=2")).second) continue;
    compiled.reschedule(step, schedule);
    EXPECT_NE(compiled.kinds().find(schedule.tier->name), std::string::npos);
    EXPECT_EQ(other_shaders(), before);
    EXPECT_EQ(compiled.difference(), "") << describe(schedule);
  }
  EXPECT_EQ(tried.size(), forms);
}

TEST(Schedules, AGroupedConvolutionArrivesWholeAndTakesAnyTier) {
  check_alternatives(
      [](Leaves& in) {
        const Value y =
            conv(layer_norm(in.input({2, 256, 5, 6})), in.input({10, 128, 2, 2}), {{2, 1}, {1, 2}, {1, 0}, {0, 1}});
        return std::vector{softmax(y * 0.1, 1)};
      },
      Op::conv, 3);
}

TEST(Schedules, AProductOfBytesArrivesAsIntegersAndIsSummedInFloats) {
  const Formula formula = [](Leaves& in) {
    const auto centred = [&](Shape shape) { return cast(in.input(std::move(shape), DType::u8), DType::i32) - 7; };
    return std::vector{layer_norm(cast(matmul(centred({9, 512}), centred({512, 21})), DType::f32))};
  };
  check_alternatives(formula, Op::matmul, 5);
  const CompiledFormula compiled(default_limits_gpu(), formula);
  const Node* product = compiled.program().steps[0].group.anchor;
  EXPECT_EQ(product->dtype, DType::i32);
  EXPECT_TRUE(compiled.program().precision.float_products.contains(product));
}

TEST(Schedules, SumsOfBytesThatStayIntegersAreExact) {
  CompiledFormula compiled(default_limits_gpu(), [](Leaves& in) {
    const auto large = [&](Shape shape) { return 255 - cast(in.input(std::move(shape), DType::u8), DType::i32); };
    return std::vector{matmul(large({5, 1001}), large({1001, 6}))};
  });
  EXPECT_TRUE(compiled.program().precision.float_products.empty());
  EXPECT_EQ(compiled.difference(), "");
}

}  // namespace
}  // namespace weft::test
