#include <gtest/gtest.h>

#include "runtime/device/dry_run_device.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

std::string kinds_of(const std::function<Value(Leaves&)>& formula) {
  return CompiledFormula(std::make_shared<runtime::DryRunDevice>(),
                         [&](Leaves& in) { return std::vector{formula(in)}; })
      .kinds();
}

Value gelu(Value x) { return x * 0.5 * (erf(x * 0.7071) + 1); }

TEST(Fuse, ElementwiseWorkAndViewsAreOneKernel) {
  EXPECT_EQ(kinds_of([](Leaves& in) {
              const Value x = tanh(in.input({6, 10}) * in.input({10}));
              return concat({gelu(reshape(transpose(x), {3, 20})), in.input({2, 20})}, 0);
            }),
            "map");
}

TEST(Fuse, NormsAreOneKernelHoweverTheyAreSpelled) {
  EXPECT_EQ(kinds_of([](Leaves& in) { return layer_norm(in.input({in.symbol(5), 96})) * in.input({96}); }), "rows");
  EXPECT_EQ(kinds_of([](Leaves& in) { return softmax(in.input({4, in.symbol(9), 3}), 1); }), "rows");
  EXPECT_EQ(kinds_of([](Leaves& in) {
              const Value x = in.input({7, 200}, DType::f16);
              const Value mean = reduce_mean(x, {1});
              return (x - mean) / sqrt(reduce_mean(x * x, {1}) - mean * mean);
            }),
            "rows");
  EXPECT_EQ(kinds_of([](Leaves& in) {
              const Value x = in.input({2, 8, 5, 5});
              return gelu(reshape(layer_norm(reshape(x, {2, 4, 50})), x.shape()) * in.input({8, 1, 1}));
            }),
            "rows");
}

TEST(Fuse, EpiloguesPassThroughRearrangements) {
  EXPECT_EQ(kinds_of([](Leaves& in) {
              const Value y = gelu(matmul(in.input({6, 16}), in.input({16, 8})) + in.input({8}));
              return permute(reshape(y, {2, 3, 8}), {2, 0, 1}) + in.input({8, 2, 3});
            }),
            "matmul_sliced");
}

TEST(Fuse, LongRunsOfFreeStepsAreStoredNowAndThen) {
  const Shape shapes[] = {{6, 35}, {10, 21}, {15, 14}};
  const std::function<Value(Value, int)> steps[] = {
      [&](Value x, int i) { return reshape(transpose(x), shapes[i % 3]); },
      [&](Value x, int i) { return reshape(transpose(x + 1), shapes[i % 3]); },
      [](Value x, int i) { return pad(x, {0, i % 2}, {0, 1 - i % 2}, i); },
  };
  for (const auto& step : steps) {
    CompiledFormula compiled(gpu(), [&](Leaves& in) {
      Value x = matmul(in.input({6, 4}), in.input({4, 35}));
      for (int i = 0; i < 150; ++i) x = step(x, i);
      return std::vector{x};
    });
    EXPECT_EQ(compiled.difference(), "");
    EXPECT_GT(compiled.program().kernels.size(), 2U);
    EXPECT_LT(compiled.program().kernels.size(), 20U);
  }
}

TEST(Fuse, SqueezeAndExciteScalesAsTheNextProductLoads) {
  EXPECT_EQ(kinds_of([](Leaves& in) {
              const Value depthwise = gelu(squeeze(reduce_sum(in.input({100, 9, 16}) * in.input({9, 16}), {1}), 1));
              const Value gate = tanh(matmul(reduce_mean(depthwise, {0}), in.input({16, 16})));
              return matmul(depthwise * gate, in.input({16, 8}));
            }),
            "map rows matmul_sliced matmul_sliced");
}

TEST(Fuse, CostlyWorkIsNotRepeatedForEachTile) {
  EXPECT_EQ(kinds_of([](Leaves& in) { return matmul(gelu(in.input({6, 16})), in.input({16, 8})); }),
            "map matmul_sliced");
}

TEST(Fuse, AttentionStoresNoScoresUnlessTheyAreRead) {
  const auto attention = [](bool returns_weights) {
    return CompiledFormula(std::make_shared<runtime::DryRunDevice>(),
                           [&](Leaves& in) {
                             const Dim length = in.symbol(9);
                             const Value scores =
                                 matmul(in.input({2, length, 16}) * 0.5, transpose(in.input({2, length, 16})));
                             const Value weights = softmax(tanh(scores) + in.input({length}));
                             const Value result = matmul(weights, in.input({2, length, 16}));
                             return returns_weights ? std::vector{result, weights} : std::vector{result};
                           })
        .kinds();
  };
  EXPECT_EQ(attention(false), "attention");
  EXPECT_EQ(attention(true), "matmul_sliced rows matmul_sliced");
}

TEST(Fuse, ConvolutionsKeepTheirChannelsLast) {
  const CompiledFormula compiled(std::make_shared<runtime::DryRunDevice>(), [](Leaves& in) {
    const Convolution same{{1, 1}, {1, 1}, {1, 1}, {1, 1}};
    const Value x = max(conv(in.input({1, 8, 6, 6}), in.input({8, 8, 3, 3}), same), 0);
    return std::vector{conv(x, in.input({4, 8, 3, 3}), same)};
  });
  const kernels::Program& program = compiled.program();
  EXPECT_EQ(program.tensors[program.stored.at(program.kernels[0].root)].order, (Axes{0, 2, 3, 1}));
}

TEST(Fuse, ABlendIsComputedInsideItsMatmul) {
  EXPECT_EQ(kinds_of([](Leaves& in) {
              const Value image = in.input({900, 16}), points = in.input({9000, 1}) * 400;
              const Value near = floor(points), channel = iota(in.graph(), 16);
              const auto row = [&](Value at) { return gather(image, {clamp(cast(at, DType::i64), 0, 899), channel}); };
              const Value samples = row(near) * (near + 1 - points) + row(near + 1) * (points - near);
              return matmul(reshape(samples, {1000, 144}), in.input({144, 8}));
            }),
            "matmul_sliced");
}

TEST(Fuse, AConcatOfPatchesIsAView) {
  const auto patches = [](Leaves& in) {
    const Value image = in.input({2, 12, 20});
    std::vector<Value> parts;
    for (int64_t i = 0; i < 20; ++i) parts.push_back(slice(slice(image, 2, i / 4 * 4, 4), 1, i % 4 * 3, 3));
    return std::vector{concat(parts, 0)};
  };
  CompiledFormula compiled(default_limits_gpu(), patches);
  EXPECT_EQ(compiled.kinds(), "map");
  EXPECT_EQ(compiled.difference(), "");
}

TEST(Fuse, NoKernelExceedsTheBindings) {
  EXPECT_EQ(kinds_of([](Leaves& in) {
              Value sum = in.input({5});
              for (int i = 0; i < 12; ++i) sum = sum * in.input({5});
              return sum;
            }),
            "map map");
}

}  // namespace
}  // namespace weft::test
