#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "ir/build.h"
#include "ir/evaluate.h"

namespace weft::ir {
namespace {

std::vector<double> reals(Value x) {
  const HostTensor data = evaluate({x.node()}, {})[0];
  std::vector<double> values;
  for (int64_t i = 0; i < data.size(); ++i) values.push_back(data.real(i));
  return values;
}

TEST(Graph, ViewsMergeAndCancel) {
  Graph graph;
  const Value x = input(graph, 0, DType::f32, {2, 3, 4});
  EXPECT_EQ(permute(permute(x, {1, 2, 0}), {2, 0, 1}).node(), x.node());
  EXPECT_EQ(reshape(reshape(x, {6, 4}), {2, 3, 4}).node(), x.node());
  EXPECT_EQ(slice(slice(x, 2, 3, 4, -1), 2, 3, 4, -1).node(), x.node());
  EXPECT_EQ((x * 1 + 0).node(), x.node());
  EXPECT_EQ(exp(x).node(), exp(x).node());
}

TEST(Graph, ShapeArithmeticStaysSymbolic) {
  Symbols symbols;
  Graph graph;
  const Dim n = symbols.add("n", 6, 2);
  const Value shape = sizes(graph, {n, 8}, {2});
  const Value count = reduce(shape, {0}, Reduction::product);
  EXPECT_EQ(known_elements(concat({slice(shape, 0, 1, 1) / 2, count - 1}, 0)), (Shape{4, n * 8 - 1}));
  EXPECT_EQ(symbols.guards().size(), 1U);
}

TEST(Graph, MismatchedOperandsAreErrors) {
  Graph graph;
  const Value x = input(graph, 0, DType::f32, {2, 3});
  EXPECT_THROW(x + transpose(x), Error);
  EXPECT_THROW(x + cast(x, DType::f16), Error);
  EXPECT_THROW(matmul(x, x), Error);
  EXPECT_THROW(slice(x, 1, 2, 2), Error);
}

TEST(Evaluator, ComputesSmallCasesByHand) {
  Graph graph;
  const Value x = constant(graph, HostTensor::from_reals(DType::f32, {2, 2}, {1, 2, 3, 4}));
  EXPECT_EQ(reals(matmul(x, x)), (std::vector<double>{7, 10, 15, 22}));
  EXPECT_EQ(reals(reduce_sum(x, {0})), (std::vector<double>{4, 6}));
  EXPECT_EQ(reals(pad(x, {0, 1}, {-1, 0}, 9)), (std::vector<double>{9, 1, 2}));
  EXPECT_EQ(reals(conv(reshape(x, {1, 1, 4}), reshape(slice(x, 0, 0, 1), {1, 1, 2}), {{2}, {1}, {1}, {1}})),
            (std::vector<double>{2, 8, 4}));
}

TEST(HostTensor, HalfPrecisionRoundsToNearestEven) {
  const HostTensor half = HostTensor::from_reals(DType::f16, {6}, {1, 2049, 2051, 65519, 65520, std::ldexp(1, -24)});
  const uint64_t expected[] = {0x3c00, 0x6800, 0x6802, 0x7bff, 0x7c00, 1};
  for (int i = 0; i < 6; ++i) EXPECT_EQ(half.bits(i), expected[i]) << i;
}

}  // namespace
}  // namespace weft::ir
