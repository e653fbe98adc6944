// Work that is cut into chunks, for a memory budget or for want of bindings, against the evaluator.
#include <gtest/gtest.h>

#include "runtime/device/dry_run_device.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

struct Case {
  std::string_view why;
  std::function<Value(Leaves&)> formula;

  std::vector<Value> operator()(Leaves& in) const { return {formula(in)}; }
};

uint64_t activation_bytes(const CompiledFormula& compiled) {
  const runtime::Variant& variant = compiled.replay().variant();
  const std::vector<uint64_t> bytes = plan::tensor_bytes(variant.program, variant.stage.symbols->hints());
  return plan::lay_out(variant.program, variant.outputs, bytes, {}, {}).bytes();
}

Value convolved(Leaves& in, Value x, int64_t channels, int64_t side, int64_t stride = 1) {
  const Shape pads(2, side / 2);
  const Value w = in.input({channels, x.dim(1), side, side}, x.dtype());
  return tanh(conv(x, w, {{stride, stride}, {1, 1}, pads, pads}) * 0.125);
}

Value doubled_rows(Value x) {
  Shape shape = x.shape();
  shape[2] = shape[2] * 2;
  std::vector<Value> where;
  for (int axis = 0; axis < 4; ++axis) where.push_back(coordinate(x.graph(), shape, axis));
  where[2] = reshape(iota(x.graph(), shape[2]) / 2, {shape[2], 1});
  return gather(x, where);
}

TEST(Chunks, FitHalfTheMemoryAndGiveTheSameValues) {
  const Case cases[] = {
      {"rows with halos, through a stride and a residual",
       [](Leaves& in) {
         const Value wide = convolved(in, in.input({1, 1, 61, 24}), 12, 3);
         return convolved(in, convolved(in, wide, 12, 3) + wide, 4, 3, 2);
       }},
      {"a batch of symbolic size, with a norm over each image",
       [](Leaves& in) {
         const Value wide = convolved(in, in.input({in.symbol(7), 1, 9, 9}, DType::f16), 16, 1);
         return convolved(in, tanh(layer_norm(wide, {1, 2, 3})), 1, 3);
       }},
      {"the rows of both images, through a resize",
       [](Leaves& in) {
         return convolved(in, convolved(in, doubled_rows(convolved(in, in.input({2, 1, 40, 8}), 8, 1)), 8, 3), 1, 1);
       }},
      {"tokens, with attention to all of them",
       [](Leaves& in) {
         const Value x = in.input({2, 90, 8});
         const Value hidden = tanh(matmul(tanh(matmul(x, in.input({8, 64}))), in.input({64, 8})) * 0.25);
         const Value mixed = matmul(softmax(matmul(hidden, transpose(hidden))), x);
         return matmul(tanh(matmul(mixed, in.input({8, 96}))), in.input({96, 3})) * 0.25;
       }},
      {"columns, where there is only a row",
       [](Leaves& in) {
         const Value terms = matmul(in.input({40, 2}), in.input({2, 301}));
         return matmul(in.input({1, 40}), softmax(terms, 0));
       }},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(c.why);
    const uint64_t usual = activation_bytes(CompiledFormula(std::make_shared<runtime::DryRunDevice>(), c));
    CompiledFormula chunked(default_limits_gpu(), c, true, usual / 2);
    EXPECT_LE(activation_bytes(chunked), usual / 2);
    EXPECT_EQ(chunked.difference(), "");
  }
}

TEST(Chunks, SharePipelinesAndAreJoinedInPlace) {
  const CompiledFormula compiled(
      std::make_shared<runtime::DryRunDevice>(),
      [](Leaves& in) { return std::vector{convolved(in, convolved(in, in.input({8, 4, 16, 16}), 64, 3), 4, 3)}; }, true,
      160 << 10);
  std::set<std::string> shaders;
  for (const kernels::Kernel& kernel : compiled.program().kernels) shaders.insert(*kernel.wgsl);
  EXPECT_EQ(compiled.program().kernels.size(), 16U) << "two for each image, and no copy";
  EXPECT_EQ(shaders.size(), 2U);
}

// Each of these binds well over eight segments of 256 floats.
TEST(Chunks, RunOnToANarrowPlaceIfThatAllowsLargerChunks) {
  // Six images fit whole after the stride, but holding them there leaves room for chunks of only one.
  const Case network{"", [](Leaves& in) {
                       const Value wide = convolved(in, in.input({6, 1, 16, 16}), 16, 1);
                       const Value strided = convolved(in, convolved(in, wide, 16, 1), 16, 1, 2);
                       return convolved(in, convolved(in, strided, 16, 1), 1, 16, 16);
                     }};
  const CompiledFormula chunked(std::make_shared<runtime::DryRunDevice>(), network, true, 100'000);
  EXPECT_LE(activation_bytes(chunked), 100'000U);
  EXPECT_EQ(chunked.program().kernels.size(), 3U * 5);
}

TEST(Limits, EveryPrimitiveFitsTheBindings) {
  const auto positions = [](Leaves& in, Shape shape, double spread) {
    return cast(in.input(std::move(shape)) * spread, DType::i32);
  };
  const Case cases[] = {
      {"elementwise", [](Leaves& in) { return in.input({2, 700}) * in.input({2, 700}); }},
      {"a transposition", [](Leaves& in) { return transpose(in.input({37, in.symbol(41)})); }},
      {"a concat", [](Leaves& in) { return concat({in.input({9, 90}), in.input({9, 70}), in.input({9, 11})}, 1); }},
      {"a thin slice, padded and widened",
       [](Leaves& in) {
         return cast(pad(slice(in.input({70, 70}, DType::f16), 1, 3, 1), {1, 0}, {0, 1}, 0.5), DType::f32);
       }},
      {"a sum of everything", [](Leaves& in) { return reduce_sum(in.input({50, 51}), {0, 1}); }},
      {"sums of columns", [](Leaves& in) { return reduce_max(in.input({90, 30}), {0}); }},
      {"a norm", [](Leaves& in) { return layer_norm(in.input({30, 50})); }},
      {"a deep product", [](Leaves& in) { return matmul(in.input({2, 700}), in.input({700, 3})); }},
      {"a wide product", [](Leaves& in) { return matmul(in.input({41, 3}), in.input({3, 60})); }},
      {"convolutions", [](Leaves& in) { return convolved(in, convolved(in, in.input({1, 1, 20, 12}), 8, 3), 4, 3); }},
      {"a gather from a large table",
       [&](Leaves& in) {
         return gather(in.input({300, 9}), {positions(in, {in.symbol(7), 1}, 320), iota(in.graph(), 9)});
       }},
      {"a gather with many coordinates",
       [&](Leaves& in) {
         std::vector<Value> where;
         for (int axis = 0; axis < 8; ++axis) where.push_back(in.input({5}, DType::i32));
         return gather(in.input({2, 2, 2, 2, 2, 2, 2, 2}), where);
       }},
      {"a scatter to a large tensor",
       [&](Leaves& in) {
         return scatter(in.input({1500}), {positions(in, {40}, 1600)}, in.input({40}), Reduction::sum);
       }},
      {"a scatter of many updates",
       [&](Leaves& in) {
         return scatter(in.input({30}), {in.input({1200}, DType::i32)}, in.input({1200}), Reduction::max);
       }},
      {"running totals", [](Leaves& in) { return scan(in.input({20, 70}), 1, Reduction::sum); }},
      {"a sort", [](Leaves& in) { return argsort(in.input({40, 35}), 1); }},
  };
  Target target = default_limits_gpu()->info().target;
  target.limits.max_binding_size = 1024;
  for (const Case& c : cases) {
    SCOPED_TRACE(c.why);
    EXPECT_NO_THROW(EXPECT_EQ(CompiledFormula(with_target(default_limits_gpu(), target), c).difference(), ""));
  }
}

TEST(Limits, ALargeTableLeavesLengthsFree) {
  Target target;
  target.limits.max_binding_size = 1024;
  const CompiledFormula compiled(std::make_shared<runtime::DryRunDevice>(target), [](Leaves& in) {
    return std::vector{gather(in.input({900, 8}), {in.input({in.symbol(7), 1}, DType::i32), iota(in.graph(), 8)})};
  });
  EXPECT_TRUE(compiled.admits({12}));
}

}  // namespace
}  // namespace weft::test
