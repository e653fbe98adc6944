// The kernels of scan, sort, scatter, recurrent and suppress against the CPU evaluator, on WebGPU's default limits.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "onnx/memory_files.h"
#include "runtime/session.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using ir::DType;
using ir::Extents;
using ir::HostTensor;

class Primitives : public testing::Test {
 protected:
  // Whole numbers, which make ties common and sums exact in any order.
  HostTensor whole(DType type, const Extents& shape, int64_t low, int64_t high) {
    HostTensor x(type, shape);
    for (int64_t i = 0; i < x.size(); ++i) x.set_integer(i, low + static_cast<int64_t>(random_() % (high - low + 1)));
    return x;
  }
  HostTensor reals(const Extents& shape, double bound) {
    HostTensor x = whole(DType::f32, shape, -1000, 1000);
    for (int64_t i = 0; i < x.size(); ++i) x.set_real(i, x.real(i) * bound / 1000);
    return x;
  }
  static HostTensor number(DType type, double value) { return HostTensor::from_reals(type, {1}, {value}); }

  // Runs one node whose inputs are all fed at run time, and returns its dispatches.
  static uint64_t check(const char* type, const std::vector<HostTensor>& inputs, int output_count,
                        const std::vector<Attr>& attributes = {}, double tolerance = 0) {
    ModelBuilder model(18);
    ModelBuilder::Names input_names, output_names;
    runtime::Feeds feeds;
    for (const HostTensor& input : inputs) {
      model.input(input_names.emplace_back("x" + std::to_string(input_names.size())), input);
      feeds[input_names.back()] = runtime::Tensor(input);
    }
    for (int i = 0; i < output_count; ++i) model.output(output_names.emplace_back("y" + std::to_string(i)));
    model.node(type, input_names, output_names, attributes);

    const auto files = std::make_shared<onnx::MemoryFiles>(model.bytes());
    const auto session = runtime::Session::create(default_limits_gpu(), files, {.warm_up = false}).wait();
    const std::vector<runtime::Datum> results = session->run(feeds, {}).wait();
    const std::vector<HostTensor> expected = evaluate_model(model.bytes(), inputs);
    for (size_t i = 0; i < expected.size(); ++i) expect_alike(results[i].tensor().host.value(), expected[i], tolerance);
    return session->stats().dispatches;
  }

 private:
  static void expect_alike(const HostTensor& got, const HostTensor& expected, double tolerance) {
    ASSERT_EQ(got.shape(), expected.shape());
    ASSERT_GT(got.size(), 0);
    for (int64_t i = 0; i < got.size(); ++i) {
      if (!is_float(got.dtype())) {
        ASSERT_EQ(got.integer(i), expected.integer(i)) << "at " << i;
      } else if (!std::isnan(got.real(i)) || !std::isnan(expected.real(i))) {
        ASSERT_NEAR(got.real(i), expected.real(i), tolerance) << "at " << i;
      }
    }
  }

  std::mt19937_64 random_{1};
};

struct Rows {
  const char* why;
  DType type;
  Extents shape;
};

TEST_F(Primitives, Scan) {
  for (const auto& [why, type, shape] : std::vector<Rows>{
           {"many rows to a workgroup, in packed words", DType::f16, {70, 9}},
           {"several rounds, with carries between the words", DType::i64, {2, 2100}},
           {"in pieces", DType::f32, {2, 17001}},
       }) {
    SCOPED_TRACE(why);
    check("CumSum", {whole(type, shape, -9, 9), number(DType::i64, 1)}, 1);
  }
}

TEST_F(Primitives, Sort) {
  for (const auto& [why, type, shape] : std::vector<Rows>{
           {"one round", DType::i8, {3, 128}},
           {"a piece of one key", DType::i64, {2, 129}},
           {"three rounds", DType::f32, {2, 2100}},
       }) {
    SCOPED_TRACE(why);
    const HostTensor keys = whole(type, shape, -50, 50), all = number(DType::i64, static_cast<double>(shape[1]));
    check("TopK", {keys, all}, 2, {{"largest", 0}});
  }
}

TEST_F(Primitives, SortPutsNanLastAndBeforeItsPadding) {
  HostTensor keys = reals({200}, 1);
  for (const int64_t at : {0, 130, 199}) keys.set_real(at, NAN);
  check("TopK", {keys, number(DType::i64, 200)}, 2);
}

TEST_F(Primitives, TopOfAVocabularyTakesFewDispatches) {
  EXPECT_LE(check("TopK", {reals({1, 151936}, 20), number(DType::i64, 50)}, 2), 10U);
}

TEST_F(Primitives, ScatterCombinesRepeatedIndices) {
  const std::pair<DType, const char*> cases[] = {{DType::f32, "add"}, {DType::f16, "max"}, {DType::i8, "min"},
                                                 {DType::u8, "add"},  {DType::i64, "mul"}, {DType::i64, "add"}};
  for (const auto& [type, reduction] : cases) {
    SCOPED_TRACE(std::string(name(type)) + " " + reduction);
    check("ScatterND", {whole(type, {7, 3}, -9, 9), whole(DType::i64, {60, 1}, -7, 6), whole(type, {60, 3}, 1, 99)}, 1,
          {{"reduction", reduction}});
  }
}

TEST_F(Primitives, ScatterLeavesTheRestOfAWordAlone) {
  const HostTensor indices = HostTensor::from_integers(DType::i32, {3}, {6, 1, 2});
  check("ScatterElements", {whole(DType::boolean, {7}, 0, 1), indices, whole(DType::boolean, {3}, 0, 1)}, 1);
}

TEST_F(Primitives, Recurrent) {
  using Names = std::vector<std::string>;
  struct Case {
    const char* type;
    int64_t gates, units;
    std::vector<Attr> attributes;
  };
  const std::vector<Case> cases = {
      {"LSTM", 4, 257, {}},  // More units than invocations.
      {"LSTM", 4, 3, {{"input_forget", 1}, {"clip", 0.5}}},
      {"LSTM", 4, 3, {{"activations", Names{"HardSigmoid", "Elu", "Softsign", "Relu", "ScaledTanh", "Softplus"}}}},
      {"GRU", 3, 33, {}},
      {"GRU", 3, 5, {{"linear_before_reset", 1}}},
      {"RNN", 1, 1, {{"activations", Names{"Affine", "LeakyRelu"}}}},
      {"RNN", 1, 4, {{"activations", Names{"ThresholdedRelu", "Tanh"}}, {"activation_alpha", {0.25}}}},
  };
  for (auto [type, gates, units, attributes] : cases) {
    SCOPED_TRACE(std::string(type) + " of " + std::to_string(units));
    std::vector<HostTensor> inputs = {reals({5, 2, 3}, 1),
                                      reals({2, gates * units, 3}, 1),
                                      reals({2, gates * units, units}, 1 / std::sqrt(units)),
                                      reals({2, 2 * gates * units}, 0.5),
                                      HostTensor::from_integers(DType::i32, {2}, {5, 3}),
                                      reals({2, 2, units}, 1)};
    if (gates == 4) inputs.insert(inputs.end(), {reals({2, 2, units}, 1), reals({2, 3 * units}, 0.5)});
    attributes.emplace_back("direction", "bidirectional");
    check(type, inputs, gates == 4 ? 3 : 2, attributes, 1e-4);
  }
}

TEST_F(Primitives, SuppressOverSeveralRounds) {
  for (const double limit : {3, 300}) {
    check("NonMaxSuppression",
          {whole(DType::f32, {2, 300, 4}, 0, 40), reals({2, 2, 300}, 1), number(DType::i64, limit),
           number(DType::f32, 0.3), number(DType::f32, -0.5)},
          1);
  }
}

}  // namespace
}  // namespace weft::test
