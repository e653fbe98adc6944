// The bounds that docs/numerics.md states: each scalar function on the GPU against the CPU evaluator.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "onnx/memory_files.h"
#include "runtime/session.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft {
namespace {

using ir::DType;
using ir::HostTensor;
using test::Attr;
using test::ModelBuilder;

struct Bound {
  double relative = 0, absolute = 0;
};

// Runs all the `types` of operator on the same inputs, in one model.
void compare(const std::vector<std::string>& types, const std::vector<HostTensor>& inputs, Bound bound = {},
             const std::vector<Attr>& attributes = {}) {
  ModelBuilder model;
  runtime::Feeds feeds;
  std::vector<std::string> names;
  for (const HostTensor& input : inputs) {
    model.input(names.emplace_back(format("x{}", names.size())), input);
    feeds[names.back()] = runtime::Tensor(input);
  }
  for (const std::string& type : types) model.node(type, names, {type}, attributes).output(type);
  const auto session =
      runtime::Session::create(test::gpu(), std::make_shared<onnx::MemoryFiles>(model.bytes()), {}).wait();
  const std::vector<runtime::Datum> results = session->run(feeds, {}).wait();
  const std::vector<HostTensor> expected = test::evaluate_model(model.bytes(), inputs);
  for (size_t output = 0; output < types.size(); ++output) {
    const HostTensor& got = *results[output].tensor().host;
    const HostTensor& wanted = expected[output];
    for (int64_t i = 0; i < wanted.size(); ++i) {
      const double a = got.real(i), b = wanted.real(i);
      if (got.bits(i) == wanted.bits(i)) continue;
      // A GPU may flush subnormal numbers to zero.
      const double allowed = bound.relative * std::abs(b) + bound.absolute + (got.dtype() == DType::f64 ? 0 : 0x1p-126);
      if (is_float(got.dtype()) && (std::isnan(b) ? std::isnan(a) : std::isfinite(b) && std::abs(a - b) <= allowed))
        continue;
      ADD_FAILURE() << format(
          "{} of {} {} is {}, not {}", types[output], name(inputs[0].dtype()),
          join(inputs, ", ", [&](const HostTensor& x) { return format("{}", x.real(i % x.size())); }), a, b);
      break;
    }
  }
}

// Both signs of magnitudes from 2^low to 2^high, after the special values. These pair up across seeds 0 and 1.
HostTensor reals(double low, double high, unsigned seed = 0, DType type = DType::f32) {
  constexpr double kSpecial[] = {0, 1, -1, 2, -3, 0.5, INFINITY, -INFINITY, NAN};
  std::mt19937 random(seed);
  std::vector<double> values;
  for (const double first : kSpecial) {
    for (const double second : kSpecial) values.push_back(seed == 0 ? first : second);
  }
  while (values.size() < 4000) {
    values.push_back((random() % 2 == 0 ? 1 : -1) *
                     std::exp2(low + (high - low) * static_cast<double>(random()) * 0x1p-32));
  }
  return HostTensor::from_reals(type, {std::ssize(values)}, values);
}

HostTensor doubles(double low, double high, unsigned seed = 0) { return reals(low, high, seed, DType::f64); }

// Each base from -12 to 12 with each exponent, where the power is a float of `type`.
std::vector<HostTensor> whole_powers(DType type) {
  std::vector<double> bases, exponents;
  for (int base = -12; base <= 12; ++base) {
    for (int exponent = -120; exponent <= 120; ++exponent) {
      const bool is_power_of_two = std::abs(base) == 1 || std::abs(base) == 2;
      const bool fits = exponent >= 0 && std::pow(std::abs(base), exponent) < (type == DType::f64 ? 0x1p53 : 0x1p24);
      if (!is_power_of_two && !fits) continue;
      bases.push_back(base);
      exponents.push_back(exponent);
    }
  }
  return {HostTensor::from_reals(type, {std::ssize(bases)}, bases),
          HostTensor::from_reals(type, {std::ssize(bases)}, exponents)};
}

// Numbers of every length, with the extremes among them.
HostTensor integers(DType type, unsigned seed) {
  std::mt19937_64 random(seed);
  HostTensor tensor(type, {2001});
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const uint64_t bits =
        random() % 8 == 0 ? 1ULL << (bit_width(type) - 1) : random() >> (random() % 64) >> (random() % 4 * 16);
    tensor.set_bits(i, random() % 2 == 0 ? bits : ~bits);
  }
  return tensor;
}

TEST(Accuracy, TranscendentalFunctions) {
  compare({"Sin", "Cos"}, {reals(-20, 127)}, {3e-7, 1e-8});
  compare({"Atan", "Erf", "Log", "Sqrt", "Tanh", "Asinh"}, {reals(-30, 100)}, {5e-6});
  compare({"Asin", "Acos", "Atanh"}, {reals(-30, 0)}, {5e-6});
  compare({"Exp", "Sinh", "Cosh", "Sigmoid", "Softplus", "Elu"}, {reals(-30, 6)}, {2e-5});
  compare({"Sigmoid", "Softplus", "Elu"}, {reals(7, 100)}, {5e-6});
  compare({"Pow"}, {reals(-4, 4), reals(-4, 3, 1)}, {2e-5});
}

TEST(Accuracy, FloatFunctionsThatAreExact) {
  const std::vector<HostTensor> pair = {reals(-60, 60), reals(-60, 60, 1)};
  compare({"Max", "Min", "Less", "LessOrEqual", "Equal"}, pair);
  compare({"Mod"}, pair, {}, {{"fmod", 1}});
  compare({"Floor", "Ceil", "Round", "Sign", "IsNaN", "IsInf"}, {reals(-3, 30)});
  for (const DType type : {DType::f16, DType::bf16, DType::f64, DType::boolean, DType::f8e4m3fn}) {
    compare({"Cast"}, {reals(-28, 20)}, {}, {{"to", type}});
  }
  compare({"Pow"}, whole_powers(DType::f32));
}

TEST(Accuracy, EveryHalfwayPointBetweenHalvesRoundsToEven) {
  HostTensor halves(DType::f16, {0x7c00});
  std::vector<double> values = {65519.996, 65520, -65520};
  for (int64_t i = 1; i < halves.size(); ++i) {
    halves.set_bits(i, static_cast<uint64_t>(i));
    const auto halfway = static_cast<float>((halves.real(i - 1) + halves.real(i)) / 2);
    values.insert(values.end(), {halfway, -std::nextafter(halfway, 0.0F), std::nextafter(halfway, 1e6F)});
  }
  compare({"Cast"}, {HostTensor::from_reals(DType::f32, {std::ssize(values)}, values)}, {}, {{"to", DType::f16}});
}

TEST(Accuracy, Float64ArithmeticIsExact) {
  for (const auto& [low, high] : {std::pair(-3, 3), std::pair(-1074, -1000), std::pair(-1074, 1023)}) {
    const std::vector<HostTensor> pair = {doubles(low, high), doubles(low, high, 1)};
    compare({"Add", "Sub", "Mul", "Div", "Max", "Min", "Less", "LessOrEqual", "Equal"}, pair);
    compare({"Mod"}, pair, {}, {{"fmod", 1}});
    compare({"Sqrt", "Neg", "Abs", "Sign", "IsNaN", "IsInf"}, {pair[0]});
  }
  compare({"Floor", "Ceil", "Round"}, {doubles(-3, 60)});
  compare({"Pow"}, whole_powers(DType::f64));
  for (const DType type : {DType::f32, DType::f16, DType::bf16, DType::boolean})
    compare({"Cast"}, {doubles(-30, 130)}, {}, {{"to", type}});
  HostTensor finite = doubles(-3, 62);
  for (int64_t i = 0; i < finite.size(); ++i) finite.set_real(i, std::isfinite(finite.real(i)) ? finite.real(i) : 0);
  compare({"Cast"}, {finite}, {}, {{"to", DType::i64}});
}

TEST(Accuracy, Float64Functions) {
  constexpr Bound kBound{1e-12, 1e-320};
  for (const HostTensor& x : {doubles(-8, 10), doubles(-1000, 1023)})
    compare({"Sin", "Cos", "Atan", "Erf", "Exp", "Log", "Tanh"}, {x}, kBound);
  compare({"Pow"}, {doubles(-8, 8), doubles(-8, 8, 1)}, kBound);
}

TEST(Accuracy, QuantizationRoundsAsIeeeDivisionDoes) {
  std::mt19937 random(0);
  HostTensor x(DType::f32, {4000}), scales(DType::f32, {4000});
  for (int64_t i = 0; i < x.size(); ++i) {
    scales.set_real(i, static_cast<double>(random()) * 0x1p-32);
    x.set_real(i, scales.real(i) * (static_cast<double>(random() % 255) + 0.5));
  }
  compare({"QuantizeLinear"}, {x, scales}, {}, {{"axis", 0}});
}

TEST(Accuracy, IntegersAreExact) {
  for (const DType type : {DType::i8, DType::u16, DType::i32, DType::u32, DType::i64, DType::u64}) {
    const std::vector<HostTensor> pair = {integers(type, 0), integers(type, 1)};
    compare({"Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Less", "LessOrEqual", "Equal"}, pair);
    for (const char* direction : {"LEFT", "RIGHT"}) compare({"BitShift"}, pair, {}, {{"direction", direction}});
    compare({"Abs", "Neg", "Sign", "BitwiseNot"}, {pair[0]});
    for (const DType to : {DType::f32, DType::f64, DType::i16, DType::i64})
      compare({"Cast"}, {pair[0]}, {}, {{"to", to}});
  }
}

}  // namespace
}  // namespace weft
