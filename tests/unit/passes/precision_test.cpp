// A tensor has one value, however it is fused. The evaluator rounds every step, and truth values must match it exactly.
#include <gtest/gtest.h>

#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

void expect_one_value(const Formula& formula) {
  for (const bool fuse : {true, false}) EXPECT_EQ(CompiledFormula(gpu(), formula, fuse).difference(), "") << fuse;
}

size_t count_roundings(const Formula& formula) {
  return CompiledFormula(gpu(), formula).program().precision.rounded.size();
}

// An operator that computes in f32.
Value in_f32(Value x, Value (*function)(Value)) { return cast(function(cast(x, DType::f32)), x.dtype()); }

TEST(Precision, ATensorEqualsItsOwnMaximum) {
  for (const DType type : {DType::f16, DType::bf16, DType::f32}) {
    expect_one_value([&](Leaves& in) {
      const Value x = in.input({40, 24}, type) / 0.7, best = reduce_max(x, {1});
      return std::vector{equal(x, best), best};
    });
  }
}

TEST(Precision, TheLeastElementLessTheMinimumIsZero) {
  for (const DType type : {DType::f16, DType::f32}) {
    expect_one_value([&](Leaves& in) {
      const Value x = in.input({160, 160}, type) * 0.7;
      return std::vector{sqrt(x - reduce_min(x, {0, 1})) + 8};
    });
  }
}

TEST(Precision, ASumThatIsAlsoSeenRoundedIsRoundedForAll) {
  expect_one_value([](Leaves& in) {
    const Value sums = reduce_sum(in.input({64, 8, 3}, DType::f16), {2});
    return std::vector{equal(sums - reduce_max(sums, {1}), 0)};
  });
}

TEST(Precision, ObserversSeeEveryStepRounded) {
  expect_one_value([](Leaves& in) {
    const Value x = in.input({1000}, DType::f16), y = (x * 900.0 + in.input({1000}, DType::f16)) * 1.7;
    const Value overflows = in_f32(x, [](Value wide) { return wide * 1e5; });
    return std::vector{cast(y, DType::i32), argsort(y, 0), bitcast(strict_cast(x * x, DType::f32), DType::u32),
                       cast(overflows, DType::f32) > 1e6};
  });
}

TEST(Precision, ObservedQuotientsAndRootsAreCorrectlyRounded) {
  expect_one_value([](Leaves& in) {
    const Value x = in.input({4000}) * 100, y = in.input({4000});
    return std::vector{bitcast(x / y, DType::u32), bitcast(x / 7, DType::u32), bitcast(sqrt(abs(x)), DType::u32)};
  });
}

TEST(Precision, AnExplicitCastRounds) {
  CompiledFormula compiled(gpu(), [](Leaves& in) {
    const Value x = in.input({1000}) * 1e5;
    return std::vector{cast(strict_cast(x, DType::f16) * 0x1p-10, DType::f32) + 1e3};
  });
  EXPECT_EQ(compiled.difference(), "");
}

TEST(Precision, NetworksPayNothingUnlessObserved) {
  const auto layer = [](Leaves& in, Value x) {
    const Value h = matmul(x, in.input({16, 16}, DType::f16)) + in.input({16}, DType::f16);
    return layer_norm(piecewise(h, 0, h * 0.1, h * tanh(h)) + x);
  };
  const auto network = [&](Leaves& in) { return layer(in, layer(in, in.input({8, 16}, DType::f16))); };
  EXPECT_EQ(count_roundings([&](Leaves& in) { return std::vector{network(in)}; }), 0U);
  EXPECT_EQ(count_roundings([&](Leaves& in) { return std::vector{strict_cast(network(in), DType::f32)}; }), 1U);
}

TEST(Precision, AttentionScoresStayWide) {
  const Formula attention = [](Leaves& in) {
    const auto half = [&](Shape shape) { return in.input(std::move(shape), DType::f16); };
    const Value scores = matmul(half({8, 16}), half({16, 8})) * 0.25 + half({8, 8});
    return std::vector{matmul(strict_cast(softmax(strict_cast(scores, DType::f32)), DType::f16), half({8, 16}))};
  };
  EXPECT_EQ(CompiledFormula(gpu(), attention).kinds(), "attention");
  EXPECT_EQ(count_roundings(attention), 1U) << "only the Cast after the softmax, which the kernel never computes";
}

TEST(Precision, Float64GoesThroughEveryKindOfKernel) {
  expect_one_value([](Leaves& in) {
    const Value x = in.input({2, 4, 9}, DType::f64) / 3, w = in.input({4, 1, 3}, DType::f64);
    const Value places = cast(in.input({2, 4, 9}, DType::u8), DType::i32);
    const std::vector<Value> where = {coordinate(in.graph(), x.shape(), 0), coordinate(in.graph(), x.shape(), 1),
                                      places};
    return std::vector{matmul(softmax(matmul(x, transpose(x))), x), conv(x, w, {{1}, {1}, {1}, {1}}),
                       scan(x, 2, Reduction::sum), argsort(x, 2), scatter(x, where, x, Reduction::sum)};
  });
}

}  // namespace
}  // namespace weft::test
