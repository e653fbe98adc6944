#include <bit>
#include <numbers>

#include "base/math.h"
#include "ops/arguments.h"
#include "ops/arrange.h"
#include "ops/families.h"
#include "ops/formulas.h"
#include "ops/math/small_floats.h"

namespace weft::ops {
namespace {

struct Seed {
  uint64_t fixed;
  Value draw;  // Differs from run to run.
};

// Without a seed, each node has one of its own. Only Dropout's is an integer.
Seed seed_of(Node& n, bool is_integer = false) {
  if (!n.has_attr("seed")) return {mix(1, n.number()), n.draw(false)};
  return {is_integer ? static_cast<uint64_t>(n.int_attr("seed")) : std::bit_cast<uint32_t>(n.float_attr("seed")),
          n.draw(true)};
}

// Numbers in [0, 1), each a hash of the seed and its position.
Value uniform(Graph& graph, const Seed& seed, const Shape& shape, uint64_t stream = 0) {
  const uint64_t key = mix(seed.fixed, stream);
  const Value position = cast(reshape(iota(graph, product(shape)), shape), DType::u32);
  const Value spread = scramble(position + static_cast<uint32_t>(key));
  const Value bits = scramble(spread ^ static_cast<uint32_t>(key >> 32U) ^ seed.draw);
  return cast(bits >> 8, DType::f32) * 0x1p-24;
}

Value uniform_between(Node& n, const Shape& shape) {
  const float low = n.float_attr("low", 0);
  return low + (n.float_attr("high", 1) - low) * uniform(n.graph(), seed_of(n), shape);
}

// The Box-Muller transform.
Value normal(Node& n, const Shape& shape) {
  const Value radius = sqrt(abs(2 * log(1 - uniform(n.graph(), seed_of(n), shape, 0))));
  const Value angle = (2 * uniform(n.graph(), seed_of(n), shape, 1) - 1) * std::numbers::pi;
  return n.float_attr("mean", 0) + n.float_attr("scale", 1) * radius * cos(angle);
}

template <Value (*kDistribution)(Node&, const Shape&)>
Value of_shape(Node& n) {
  const Extents extents = n.ints_attr("shape");
  element_count(extents);  // Fails for a bad shape.
  return convert(kDistribution(n, Shape(extents.begin(), extents.end())), n.type_attr("dtype", DType::f32));
}

template <Value (*kDistribution)(Node&, const Shape&)>
Value like_input(Node& n) {
  return convert(kDistribution(n, n.input(0).shape()), n.type_attr("dtype", n.input(0).dtype()));
}

Value bernoulli(Node& n, const Shape& shape) {
  return uniform(n.graph(), seed_of(n), shape) < convert(n.input(0), DType::f32);
}

// A draw falls into the class after those whose cumulative probability it has passed.
Value multinomial(Node& n) {
  const Value logits = convert(input_of_rank(n, 0, 2), DType::f32);
  const Value cumulative = unsqueeze(scan(softmax(logits, {1}), 1, Reduction::sum), 1);
  const Dim last = logits.dim(1) - 1;
  const Value draws = uniform(n.graph(), seed_of(n), {logits.dim(0), positive_attr(n, "sample_size", 1), 1}) *
                      slice(cumulative, 2, last, 1);
  const Value passed = reduce_sum(cast(slice(cumulative, 2, 0, last) <= draws, DType::i32), {2});
  return convert(squeeze(passed, 2), n.type_attr("dtype", DType::i32));
}

// Only the training_mode input of opset 12 makes it drop anything.
Results dropout(Node& n) {
  const Value x = n.input(0);
  n.ignore_inputs({1});  // The ratio, unless it is training.
  for (const char* unused : {"is_test", "ratio", "seed"}) n.ignore_attr(unused);
  const std::optional<HostTensor> known_mode = uniform_value(n.input_or(2, DType::boolean, 0));
  if (known_mode && known_mode->integer(0) == 0) {
    return {x, broadcast(scalar(n.graph(), n.opset() < 10 ? x.dtype() : DType::boolean, 1), x.shape())};
  }
  const DType real = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Value ratio = select(scalar_input(n, 2), convert(reshape(n.input_or(1, real, 0.5), {}), real), 0);
  const Value kept = cast(uniform(n.graph(), seed_of(n, true), x.shape()), real) >= ratio;
  return {convert(select(kept, convert(x, real) / (1 - ratio), 0), x.dtype()), kept};
}

constexpr Operator kOperators[] = {
    {"Bernoulli", 15, like_input<bernoulli>},
    {"Dropout", 1, dropout},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, of_shape<normal>},
    {"RandomNormalLike", 1, like_input<normal>},
    {"RandomUniform", 1, of_shape<uniform_between>},
    {"RandomUniformLike", 1, like_input<uniform_between>},
};

}  // namespace

Family random_operators() { return kOperators; }

}  // namespace weft::ops
