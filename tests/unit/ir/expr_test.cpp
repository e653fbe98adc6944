#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "ir/algebra/symbols.h"
#include "ir/index.h"

namespace weft::ir {
namespace {

TEST(Expr, BlamesTheModelForADivisorThatOverflowed) {
  try {
    ADD_FAILURE() << to_string(Expr(48) / (Expr(int64_t{1} << 62) * 2));
  } catch (const Error& error) {
    EXPECT_NE(error.kind(), ErrorKind::internal);
  }
}

TEST(Expr, CancelsWhatRangesAllow) {
  Symbols symbols;
  const Dim n = symbols.add("n", 7, 2);
  const Expr i = Expr::variable("i", n);
  const Expr j = Expr::variable("j", 16);
  EXPECT_EQ((j * n + i) / n, j);
  EXPECT_EQ((j * n + i) % n, i);
  EXPECT_EQ((i * 4 + 3) / 64, i / 16);
  EXPECT_EQ((i * 4 + 3) % 64, i % 16 * 4 + 3);
  EXPECT_EQ((n * n * 12 + n * 12) / (n + 1), n * 12);
  EXPECT_TRUE(symbols.guards().size() == 1) << "only that n is at least 2";
}

TEST(Expr, UnflattenThenFlattenIsTheIdentity) {
  Symbols symbols;
  const Shape shape = {symbols.add("batch", 3, 2), 12, symbols.add("length", 5, 2), 32};
  const Expr position = Expr::variable("quad", product(shape) / 4) * 4 + 1;
  EXPECT_EQ(flatten(unflatten(position, shape), shape), position);
}

TEST(Expr, ATransposedPositionKeepsItsRange) {
  const Index pixel_and_channel = unflatten(Expr::variable("i", 1 << 21), Shape{1 << 18, 8});
  const Expr position = flatten({pixel_and_channel[1], pixel_and_channel[0]}, Shape{8, 1 << 18});
  EXPECT_TRUE(surely_nonnegative(position)) << to_string(position);
  EXPECT_EQ(unflatten(position, Shape{8, 1 << 18}), (Index{pixel_and_channel[1], pixel_and_channel[0]}));
}

TEST(Expr, SimplifyingNeverChangesAValue) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    Symbols symbols;
    const std::vector<int64_t> values = {2 + int64_t(random() % 30), 2 + int64_t(random() % 30)};
    std::vector<std::pair<Expr, int64_t>> pool = {{symbols.add("a", 5, 2), values[0]},
                                                  {symbols.add("b", 9, 2), values[1]}};
    for (const int64_t number : {1, 2, 3, 4, 8}) pool.emplace_back(number, number);
    const size_t positives = pool.size();
    for (int step = 0; step < 6; ++step) {
      const auto [x, x_value] = pool[pool.size() - 1 - random() % 3];
      const auto [y, y_value] = pool[random() % pool.size()];
      const auto [d, d_value] = pool[random() % positives];
      const int64_t remainder = (x_value % d_value + d_value) % d_value;
      const std::pair<Expr, int64_t> results[] = {{x + y, x_value + y_value},
                                                  {x - y, x_value - y_value},
                                                  {x * d, x_value * d_value},
                                                  {x / d, (x_value - remainder) / d_value},
                                                  {x % d, remainder}};
      const auto& [result, value] = pool.emplace_back(results[random() % 5]);
      ASSERT_EQ(result.evaluate(values), value) << to_string(result);
      ASSERT_TRUE(value >= 0 || !surely_nonnegative(result)) << to_string(result);
    }
  }
}

TEST(Symbols, GuardsRecordWhatWasAsked) {
  Symbols symbols;
  const Dim n = symbols.add("n", 40, 2);
  EXPECT_FALSE(is_equal(n, 1));
  EXPECT_EQ(smaller(n, INT64_MAX), n);
  EXPECT_EQ(symbols.guards().size(), 1U) << "both follow from the range";
  EXPECT_EQ(smaller(n, 512), n);
  EXPECT_TRUE(symbols.guards().back().holds(std::vector<int64_t>{512}));
  EXPECT_FALSE(symbols.guards().back().holds(std::vector<int64_t>{513}));
}

TEST(Symbols, EqualSymbolsAreSpelledAlikeAfterARestart) {
  Symbols symbols;
  const auto add_all = [&] {
    return Shape{symbols.add("past", 4, 2), symbols.add("new", 3, 2), symbols.add("total", 7, 2)};
  };
  const Shape first = add_all();
  EXPECT_TRUE(is_equal(first[0] + first[1], first[2]));
  ASSERT_TRUE(symbols.found_aliases());
  symbols.restart();
  const Shape second = add_all();
  EXPECT_EQ(second[2], second[0] + second[1]);
  EXPECT_FALSE(symbols.guards().back().holds(std::vector<int64_t>{4, 3, 8}));
}

}  // namespace
}  // namespace weft::ir
