#include <gtest/gtest.h>

#include <cmath>

#include "ir/linear_attention.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

// Runs on WebGPU's default limits, which every plain kernel must keep to.
void check(const char* why, const char* kinds, const std::function<Value(Leaves&)>& formula,
           const std::vector<std::vector<int64_t>>& other_sizes = {}) {
  CompiledFormula compiled(default_limits_gpu(), [&](Leaves& in) { return std::vector{formula(in)}; });
  EXPECT_EQ(compiled.kinds(), kinds) << why;
  EXPECT_EQ(compiled.difference(), "") << why;
  for (const std::vector<int64_t>& sizes : other_sizes) EXPECT_EQ(compiled.difference(sizes), "") << why;
}

TEST(Matmul, MatchesTheEvaluator) {
  struct Case {
    const char* why;
    const char* kind;
    Shape a, b;
    DType type = DType::f32;
  };
  const Case cases[] = {
      {"one row", "matmul_sliced", {1, 300}, {300, 20}},
      {"ragged on every edge", "matmul_sliced", {17, 33}, {33, 15}},
      {"broadcast batch", "matmul_sliced", {2, 1, 5, 8}, {3, 8, 4}},
      {"f16 rows that share words", "matmul_sliced", {9, 70}, {70, 7}, DType::f16},
      {"integers", "matmul_sliced", {6, 21}, {21, 10}, DType::i32},
  };
  for (const Case& c : cases) {
    check(c.why, c.kind, [&](Leaves& in) { return matmul(in.input(c.a, c.type), in.input(c.b, c.type)); });
    Shape by_column = c.b;
    std::swap(by_column.back(), by_column[by_column.size() - 2]);
    check(c.why, c.kind,
          [&](Leaves& in) { return matmul(in.input(c.a, c.type), transpose(in.input(by_column, c.type))); });
  }
}

TEST(Matmul, EachPlainTileMatchesTheEvaluator) {
  for (const char* tile : {"matmul_tiled TILE_ROWS=128", "matmul_tiled TILE_ROWS=64"}) {
    Target target = default_limits_gpu()->info().target;
    target.preferred_schedule = tile;
    CompiledFormula compiled(with_target(default_limits_gpu(), target), [](Leaves& in) {
      return std::vector{matmul(in.input({3, 131, 19}), in.input({3, 19, 70})),
                         matmul(in.input({131, 21}), transpose(in.input({70, 21}))),
                         matmul(in.input({9, 2048}), in.input({2048, 12}))};
    });
    EXPECT_EQ(compiled.kinds(), "matmul_tiled matmul_tiled matmul_tiled combine") << tile;
    EXPECT_EQ(compiled.difference(), "") << tile;
  }
}

TEST(Matmul, ReadsColumnsOfWeightsInRuns) {
  for (const DType type : {DType::f32, DType::f16, DType::u8, DType::i4}) {
    check(std::string(name(type)).c_str(), "matmul_dots", [&](Leaves& in) {
      const Value weights = cast(in.input({2, 37, 224}, type), DType::f32);
      return tanh(matmul(in.input({2, 3, 224}), transpose(weights)) * 0.01);
    });
  }
}

TEST(Matmul, ServesOtherSizesThanItsHints) {
  check("every size symbolic, with an epilogue", "matmul_sliced",
        [](Leaves& in) {
          const Dim depth = in.symbol(12);
          const Dim columns = in.symbol(8);
          return transpose(tanh(matmul(in.input({in.symbol(4), depth}), transpose(in.input({columns, depth}))) +
                                in.input({columns})));
        },
        {{2, 2, 2}, {61, 35, 19}});
}

TEST(Convolution, MatchesTheEvaluator) {
  struct Case {
    const char* why;
    const char* kind;
    Shape x, w;
    Convolution parameters;
  };
  const Case cases[] = {
      {"three channels, strided", "matmul_sliced", {2, 3, 11, 9}, {8, 3, 3, 3}, {{2, 2}, {1, 1}, {1, 1}, {1, 1}}},
      {"dilated, uneven padding", "matmul_sliced", {1, 8, 9, 9}, {5, 8, 3, 2}, {{1, 2}, {2, 1}, {2, 0}, {1, 3}}},
      {"groups", "matmul_sliced", {1, 8, 13}, {12, 4, 5}, {{1}, {1}, {2}, {2}}},
      {"depthwise", "map", {2, 6, 7, 7}, {12, 1, 3, 3}, {{1, 1}, {1, 1}, {1, 1}, {1, 1}}},
  };
  for (const Case& c : cases)
    check(c.why, c.kind, [&](Leaves& in) { return conv(in.input(c.x), in.input(c.w), c.parameters); });
  check("symbolic length", "matmul_sliced",
        [](Leaves& in) { return conv(in.input({1, 4, in.symbol(20)}), in.input({4, 4, 3}), {{2}, {1}, {1}, {1}}); },
        {{7}, {33}, {64}});
}

TEST(Attention, MatchesTheEvaluator) {
  struct Case {
    const char* why;
    int64_t heads, queries, keys, key_size, value_size;
    DType type = DType::f32;
  };
  const Case cases[] = {
      {"several key tiles", 2, 19, 70, 32, 32},
      {"head sizes that fit nothing", 3, 5, 33, 41, 37},
      {"one query", 2, 1, 45, 64, 64, DType::f16},
      {"several queries for each invocation", 260, 65, 5, 4, 4},
  };
  for (const Case& c : cases) {
    check(c.why, c.queries == 1 ? "attention_decoding combine" : "attention",
          [&](Leaves& in) {
            const Dim keys = in.symbol(c.keys);
            const Value scores = matmul(in.input({c.heads, c.queries, c.key_size}, c.type),
                                        transpose(in.input({c.heads, keys, c.key_size}, c.type)));
            return matmul(softmax(scores + in.input({c.queries, keys}, c.type)),
                          in.input({c.heads, keys, c.value_size}, c.type));
          },
          {{c.keys - 2}});
  }
}

TEST(Attention, RowsThatAreMaskedWholeFollowTheFormula) {
  for (const bool is_guarded : {false, true}) {
    check(is_guarded ? "zeros" : "NaN", "attention", [&](Leaves& in) {
      const Value scores = matmul(in.input({6, 8}), in.input({8, 40}));
      const Value is_visible = coordinate(in.graph(), scores.shape(), 1) < coordinate(in.graph(), scores.shape(), 0);
      const Value weights = softmax(select(is_visible, scores, -INFINITY));
      return matmul(is_guarded ? select(is_nan(weights), 0, weights) : weights, in.input({40, 8}));
    });
  }
}

TEST(Attention, SkipsTheKeysThatAMaskOfPositionsHides) {
  // With a lag, the first queries see nothing, and then weigh all keys alike.
  for (const int lag : {0, 3}) {
    CompiledFormula compiled(default_limits_gpu(), [&](Leaves& in) {
      const Dim length = in.symbol(150);
      const Value scores = matmul(in.input({2, length, 8}), in.input({2, 8, length}));
      const Value age = coordinate(in.graph(), scores.shape(), 1) - coordinate(in.graph(), scores.shape(), 2);
      const Value masked = select(age < 40, select(age >= lag, scores, -1e30), -1e30);
      return std::vector{matmul(softmax(masked), in.input({2, length, 8}))};
    });
    ASSERT_EQ(compiled.kinds(), "attention");
    EXPECT_NE(compiled.program().kernels[0].wgsl->find("const SKIPS = 1u"), std::string::npos);
    EXPECT_EQ(compiled.difference(), "") << lag;
    EXPECT_EQ(compiled.difference({{97}}), "") << lag;
  }
}

TEST(Attention, ASinkTakesItsShareWithoutStoredScores) {
  for (const int64_t queries : {1, 19}) {
    check("sinks", queries == 1 ? "attention_decoding combine" : "attention", [&](Leaves& in) {
      const Dim keys = in.symbol(70);
      const Value scores = matmul(in.input({3, queries, 8}), in.input({3, 8, keys}));
      const Value both = concat({scores, broadcast(in.input({3, 1, 1}) * 100, {3, queries, 1})}, -1);
      // As PyTorch's models spell it.
      const Value weights = softmax(queries == 1 ? both : both - reduce_max(both, {-1}));
      return matmul(slice(weights, -1, 0, keys), in.input({3, keys, 12}));
    });
  }
}

TEST(LinearAttention, OneKernelGivesTheResultsAndTheStateForAnyLength) {
  struct Case {
    int64_t key_size, value_size;
    bool corrects;
    DType state_type;
  };
  for (const Case& c : {Case{10, 7, true, DType::f16}, Case{72, 40, false, DType::f32}}) {
    CompiledFormula compiled(default_limits_gpu(), [&](Leaves& in) {
      const Dim tokens = in.symbol(9);
      const LinearRecurrence given = {in.input({2, tokens, c.key_size}) * 0.3, in.input({2, tokens, c.value_size}),
                                      in.input({2, tokens, c.corrects ? 1 : c.key_size}),
                                      c.corrects ? in.input({2, tokens, 1}) : Value(),
                                      in.input({2, c.key_size, c.value_size})};
      return std::vector{given.attend(in.input({2, tokens, c.key_size})), given.final_state(c.state_type)};
    });
    EXPECT_EQ(compiled.kinds(), "linear_attention");
    for (const int64_t tokens : {9, 2, 130}) EXPECT_EQ(compiled.difference({{tokens}}), "") << tokens;
  }
}

TEST(LinearAttention, ALoneTokenTakesItsGatesAndNormsAlong) {
  for (const bool fuses : {true, false}) {
    CompiledFormula compiled(
        default_limits_gpu(),
        [](Leaves& in) {
          const auto unit = [](Value x) { return x / sqrt(reduce_sum(x * x, {-1})); };
          const Value all = in.input({3, 1, 242});
          const LinearRecurrence given = {unit(slice(all, 2, 0, 80)), slice(all, 2, 80, 80),
                                          exp(-log(1 + exp(slice(all, 2, 240, 1)))),
                                          1 / (1 + exp(slice(all, 2, 241, 1))), in.input({3, 80, 80})};
          return std::vector{given.attend(unit(slice(all, 2, 160, 80))), given.final_state(DType::f32)};
        },
        fuses);
    EXPECT_EQ(compiled.kinds() == "linear_attention", fuses) << compiled.kinds();
    EXPECT_EQ(compiled.difference(), "");
  }
}

TEST(Rows, MatchesTheEvaluator) {
  check("in registers", "rows", [](Leaves& in) { return layer_norm(in.input({5, 386})); });
  check("in a loop", "rows", [](Leaves& in) { return softmax(in.input({3, in.symbol(5000)})); }, {{1025}});
  check("down columns", "rows", [](Leaves& in) { return softmax(in.input({2, 70, 21}, DType::f16), 1); });
  check("axes apart", "rows", [](Leaves& in) { return reduce_max(in.input({9, 4, 11}, DType::i64), {0, 2}); });
  check("partial, then combined", "map rows",
        [](Leaves& in) { return reduce_sum(in.input({2, in.symbol(50001)}, DType::i32), {1}); }, {{9000}});
  check("a group norm with its channels last, large enough to overflow careless indices", "map rows map rows map",
        [](Leaves& in) {
          const Value x = move_axis(in.input({1, 224, 224, 8}), -1, 1);
          const Value groups = reshape(x, {1, 2, 4 * 224 * 224});
          return move_axis(reshape(layer_norm(groups), x.shape()), 1, -1);
        });
}

}  // namespace
}  // namespace weft::test
