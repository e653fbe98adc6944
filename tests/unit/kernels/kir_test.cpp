#include <gtest/gtest.h>

#include "base/error.h"
#include "kir/builder.h"
#include "kir/scalars.h"
#include "kir/sharing.h"
#include "kir/split.h"
#include "wgsl/print.h"

namespace weft::kir {
namespace {

const Value kX = named("x"), kY = named("y");

// The text of `fn f(x, y)`, on one line.
std::string text_of(const Module& module, const ir::Target& target = {}) {
  std::string text = wgsl::print(module, target);
  text = text.substr(text.find('{', text.find("fn f(")));
  text.resize(text.find("\n\n@compute"));
  std::ranges::replace(text, '\n', ' ');
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; }).begin(), text.end());
  return text;
}

Module module_of(const std::function<Value(Builder&)>& body) {
  Module module;
  Builder builder(module, "f", {kX, kY});
  builder.finish(body(builder));
  return module;
}

std::string printed(const Value& value) {
  return text_of(module_of([&](Builder&) { return value; }));
}

TEST(KernelIr, BracketsWhatWgslDoesNotRank) {
  EXPECT_EQ(printed(kX - (kY - 1) + kX * (kY / 2)), "{ return x - (y - 1u) + x * (y / 2u); }");
  EXPECT_EQ(printed((kX >> 1 & kY) | (kX + 1)), "{ return ((x >> 1u) & y) | (x + 1u); }");
  EXPECT_EQ(printed(call("g", kU32, {kX < kY, kX >> 1})), "{ return g((x < y), x >> 1u); }");
}

TEST(KernelIr, RefusesOperandsOfTwoTypes) { EXPECT_THROW(kX + real(1), Error); }

TEST(KernelIr, ArithmeticKeepsItsOperandsRegisterType) {
  const Value half = convert(kX, kF16);
  Value square = compute(ir::Fn::mul, ir::DType::f16, ir::DType::f16, {half, half});
  EXPECT_EQ(square.type(), kF16);
  EXPECT_TRUE(wgsl::print(module_of([&](Builder&) { return square; }), {}).starts_with("enable f16;"));
  EXPECT_FALSE(wgsl::print(module_of([](Builder&) { return kX; }), {}).starts_with("enable"));
}

TEST(KernelIr, ComputesEqualValuesOnceWithinTheirScope) {
  const Module module = module_of([](Builder& b) {
    b.when(kX < kY, [&] { b.run(call("g", kVoid, {b.let(kX + 1), b.let(kX + 1)})); });
    return b.let(kX + 1);
  });
  EXPECT_EQ(text_of(module), "{ if x < y { let v0 = x + 1u; g(v0, v0); } let v1 = x + 1u; return v1; }");
}

TEST(KernelIr, UnrollsLoopsToTheModulesConstants) {
  Module module = module_of([](Builder&) { return Value(); });
  module.constants["N"] = 2;
  module.functions[0].body = {
      {Statement::Kind::unrolled_loop, {named("i"), named("N")}, {{Statement::Kind::run, {call("g", kVoid)}}}}};
  EXPECT_EQ(text_of(module), "{ { const i = 0u; g(); } { const i = 1u; g(); } }");
}

TEST(KernelIr, SharingTurnsOnlyTheSizesThatDifferIntoUniforms) {
  const auto with_sizes = [](int64_t a, int64_t b) { return module_of([=](Builder&) { return kX / a + kY % b + 9; }); };
  Module first = with_sizes(8, 3);
  std::vector<Literals> members(2);
  EXPECT_EQ(outline(first, members[0]), outline(with_sizes(32, 7), members[1]));
  EXPECT_EQ(generalize(first, members), (std::vector<Literals>{{3, 3}, {5, 7}}));
  EXPECT_EQ(text_of(first), "{ return (x >> sizes[0].z) + y % sizes[0].w + 9u; }");
}

// Both parts of a function that reads words at x + 1, x + 2 and so on, and multiplies their sum by x + 1.
std::string split_text(int64_t reads) {
  Module module = module_of([&](Builder& b) {
    Values words;
    for (int64_t i = 1; i <= reads; ++i) words.push_back(b.let(access(0, Access::read1, {b.let(kX + i)})));
    return construct(kU32.vector(4), {b.let(sum_of(words) * b.let(kX + 1))});
  });
  EXPECT_EQ(split_after_reads(module, "g"), reads <= 4);
  return text_of(module);
}

TEST(KernelIr, ASplitCarriesOnlyTheWordsThatWereRead) {
  EXPECT_EQ(split_text(1),
            "{ let v0 = x + 1u; let v1 = read1_t0(v0); return vec4<u32>(v1, 0u, 0u, 0u); } "
            "fn g(x: u32, y: u32, words: vec4<u32>) -> vec4<u32> "
            "{ let v0 = x + 1u; let v1 = words.x; let v2 = v1 * v0; return vec4<u32>(v2); }");
  EXPECT_TRUE(split_text(5).ends_with("{ return words; }"));
}

TEST(KernelIr, BypassesLeadRoundEveryForkAndNothingElse) {
  const ir::Target swiftshader{.needs_bypasses = true};
  const auto branching = [](bool has_else) {
    return module_of([=](Builder& b) {
      const Builder::Body step = [&] { b.run(call("g", kVoid)); };
      b.when(kX < kY, step, has_else ? step : nullptr);
      return kX;
    });
  };
  EXPECT_EQ(text_of(branching(false), swiftshader), text_of(branching(false)));
  EXPECT_EQ(
      text_of(branching(true), swiftshader),
      "{ if sizes[0].y == 0u { return u32(); } if sizes[0].y != 0u { if x < y { g(); } else { g(); } } return x; }");
}

}  // namespace
}  // namespace weft::kir
