// Random graphs of primitives with symbolic sizes: the fused GPU result against the unfused evaluator.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "support/compiled_formula.h"
#include "support/gpu.h"

namespace weft::test {
namespace {

using namespace ir;

class RandomGraph {
 public:
  RandomGraph(Leaves& leaves, uint32_t seed) : in_(leaves), random_(seed) {
    dims_ = {in_.symbol(2 + below(8)), in_.symbol(2 + below(8)), 1, 2, 3, 4, 8, 12};
    type_ = below(4) == 0 ? DType::f16 : DType::f32;
  }

  std::vector<Value> build() {
    std::vector<Value> made = {in_.input({any_dim(), any_dim(), any_dim()}, type_)};
    for (int steps = 4 + below(8); steps > 0; --steps) {
      const Value next = step(made.back(), made[below(made.size())]);
      if (next.size().hint() <= 4000 && next.rank() <= 5) made.push_back(next);
    }
    return {made.back(), made[below(made.size())]};
  }

 private:
  int below(size_t bound) { return static_cast<int>(random_() % bound); }
  Dim any_dim() { return dims_[below(dims_.size())]; }

  Value operand_for(Value x, Value earlier) {
    if (earlier.shape() == x.shape()) return earlier;
    if (earlier.size() == x.size()) return reshape(earlier, x.shape());
    Shape shape = x.shape();
    for (Dim& dim : shape) dim = below(3) == 0 ? 1 : dim;
    return in_.input(shape, type_);
  }

  Value rearranged(Value x, int axis) {
    Shape shape = x.shape();
    if (below(2) == 0 && axis > 0 && x.rank() > 2) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else if (shape[axis] % 2 == 0) {
      shape[axis] = shape[axis] / 2;
      shape.insert(shape.begin() + axis + below(2), 2);
    } else {
      std::swap(shape[axis], shape[0]);
    }
    return reshape(x, shape);
  }

  Value gathered(Value x, int axis) {
    Shape shape = x.shape();
    shape[axis] = any_dim();
    std::vector<Value> coordinates;
    for (int i = 0; i < x.rank(); ++i) coordinates.push_back(coordinate(in_.graph(), shape, i));
    Shape along(x.rank(), 1);
    along[axis] = shape[axis];
    coordinates[axis] = in_.input(along, DType::i64);
    return gather(x, coordinates);
  }

  Value convolved(Value x) {
    if (x.rank() < 3 || !x.dim(1).is_constant()) return x;
    const size_t spatial = x.rank() - 2;
    Shape filter = {x.dim(1) * (1 + below(2)), below(2) == 0 ? 1 : x.dim(1)};
    for (size_t i = 0; i < spatial; ++i) filter.emplace_back(1 + below(3));
    return tanh(conv(x, in_.input(filter, type_),
                     {Extents(spatial, 1 + below(2)), Extents(spatial, 1), Shape(spatial, 1), Shape(spatial, 1)}) *
                0.25);
  }

  // Every step keeps values near 1, so that one tolerance serves.
  Value step(Value x, Value earlier) {
    const int axis = below(x.rank());
    Shape amounts(x.rank(), 0);
    switch (below(16)) {
      case 0:
        return tanh(x);
      case 1:
        return x * operand_for(x, earlier);
      case 2:
        return (x + operand_for(x, earlier)) * 0.5;
      case 3:
        return max(x, operand_for(x, earlier));
      case 4:
        return move_axis(x, axis, below(x.rank()));
      case 5:
      case 6:
        return rearranged(x, axis);
      case 7:
        return below(2) == 0 ? slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1)
                             : slice(x, axis, 0, (x.dim(axis) + 1) / 2, 2);
      case 8:
        amounts[axis] = 1 + below(4);
        return pad(x, amounts, amounts, 0.5);
      case 9:
        return concat({x, broadcast(operand_for(x, earlier), x.shape())}, axis);
      case 10:
        return gathered(x, axis);
      case 11:
        return below(2) == 0 ? reduce_mean(x, {axis, below(x.rank())}) : reduce_max(x, {axis});
      case 12:
        return below(2) == 0 ? softmax(x, axis) : layer_norm(x, {axis}) * 0.25;
      case 13:
        return tanh(matmul(x, in_.input({x.dim(-1), any_dim()}, type_)) * 0.25);
      case 14:
        return matmul(softmax(matmul(x, transpose(x)) * 0.125), x);
      default:
        return convolved(x);
    }
  }

  Leaves& in_;
  std::mt19937 random_;
  Shape dims_;
  DType type_;
};

// WEFT_RANDOM_GRAPHS asks for a longer run.
TEST(RandomGraphs, FusedKernelsMatchTheEvaluator) {
  const char* asked = std::getenv("WEFT_RANDOM_GRAPHS");
  const uint32_t count = asked != nullptr ? static_cast<uint32_t>(std::stoul(asked)) : 40;
  uint32_t reused = 0;
  for (uint32_t seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    CompiledFormula compiled(
        seed % 2 == 0 ? gpu() : default_limits_gpu(), [&](Leaves& in) { return RandomGraph(in, seed).build(); },
        seed % 8 != 7);
    EXPECT_EQ(compiled.difference(), "");
    const std::vector<int64_t> other_sizes = {2 + seed % 7, 2 + seed % 5};
    if (!compiled.admits(other_sizes)) continue;
    EXPECT_EQ(compiled.difference(other_sizes), "");
    ++reused;
  }
  EXPECT_GT(reused, count / 2) << "most plans should serve other sizes";
}

TEST(RandomGraphs, PiecesMatchTheEvaluator) {
  const char* asked = std::getenv("WEFT_RANDOM_GRAPHS");
  const uint32_t count = asked != nullptr ? static_cast<uint32_t>(std::stoul(asked)) : 16;
  Target cramped = default_limits_gpu()->info().target;
  cramped.limits.max_binding_size = 256;
  for (uint32_t seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    // No plan fits one byte, so the smallest is taken.
    const auto device = seed % 3 == 0 ? default_limits_gpu() : with_target(default_limits_gpu(), cramped);
    const auto formula = [&](Leaves& in) { return std::vector{RandomGraph(in, seed).build()[0]}; };
    EXPECT_NO_THROW(EXPECT_EQ(CompiledFormula(device, formula, true, seed % 3 == 1 ? 0 : 1).difference(), ""));
  }
}

}  // namespace
}  // namespace weft::test
