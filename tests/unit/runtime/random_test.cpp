#include <gtest/gtest.h>

#include <set>

#include "onnx/memory_files.h"
#include "runtime/session.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

// What three runs of a new session give, and how many variants they took.
std::pair<std::vector<double>, uint64_t> draw(const ModelBuilder& model) {
  const auto session = Session::create(gpu(), std::make_shared<onnx::MemoryFiles>(model.bytes()), {}).wait();
  std::vector<double> numbers;
  uint64_t first_variants = 0;
  for (int run = 0; run < 3; ++run) {
    const HostTensor y = *session->run({}, {}).wait()[0].tensor().host;
    for (int64_t i = 0; i < y.size(); ++i) numbers.push_back(y.real(i));
    if (run == 0) first_variants = session->stats().variants;
  }
  return {numbers, session->stats().variants - first_variants};
}

ModelBuilder random_loop(const std::vector<Attr>& attributes) {
  ModelBuilder body, model;
  body.input("i", DType::i64, {}).input("go", DType::boolean, {}).node("Identity", {"go"}, {"again"});
  body.node("RandomNormal", {}, {"r"}, attributes).output("again").output("r");
  model.initializer("trips", HostTensor::from_integers(DType::i64, {}, {4}));
  return model.node("Loop", {"trips", ""}, {"y"}, {{"body", body}}).output("y");
}

TEST(Random, DiffersBetweenRunsAndIterationsAndRepeatsOnlyWithASeed) {
  for (const bool is_seeded : {false, true}) {
    std::vector<Attr> attributes = {{"shape", {2}}};
    if (is_seeded) attributes.emplace_back("seed", 7.0);
    const auto [numbers, later_variants] = draw(random_loop(attributes));
    EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), 3 * 4 * 2);
    EXPECT_EQ(later_variants, 0);
    EXPECT_EQ(draw(random_loop(attributes)).first == numbers, is_seeded);
  }
}

TEST(Random, MayDecideAShape) {
  ModelBuilder model;
  model.node("RandomUniform", {}, {"r"}, {{"shape", {1}}, {"low", 2.0}, {"high", 900.0}, {"seed", 1.0}});
  model.node("Cast", {"r"}, {"size"}, {{"to", DType::i64}}).node("ConstantOfShape", {"size"}, {"zeros"});
  const std::vector<double> sizes = draw(model.node("Shape", {"zeros"}, {"y"}).output("y")).first;
  EXPECT_EQ(std::set(sizes.begin(), sizes.end()).size(), 3);
}

}  // namespace
}  // namespace weft::test
