#include <gtest/gtest.h>

#include <cmath>

#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "runtime/session.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

using Inputs = std::vector<HostTensor>;

HostTensor integers(const std::vector<int64_t>& values) {
  return HostTensor::from_integers(DType::i64, {std::ssize(values)}, values);
}

// On the dry-run device, so that a right result can only be the host's. Like the helpers of transformers.js, the model
// declares no rank for its inputs.
class HostSession {
 public:
  HostSession(ModelBuilder nodes, const ModelBuilder::Names& inputs, bool allows_host = true) : nodes_(nodes) {
    for (const std::string& name : inputs) nodes.input(name);
    session_ = Session::create(std::make_shared<DryRunDevice>(), std::make_shared<onnx::MemoryFiles>(nodes.bytes()),
                               {.allows_host = allows_host})
                   .wait();
  }

  bool uses_gpu(const Inputs& inputs, RunOptions options = {}) {
    Feeds feeds;
    for (size_t i = 0; i < inputs.size(); ++i) feeds.emplace(session_->inputs()[i].name, Tensor(inputs[i]));
    outputs_ = session_->run(std::move(feeds), std::move(options)).wait();
    return session_->stats().dispatches > 0;
  }

  bool matches_evaluator(const Inputs& inputs) {
    if (uses_gpu(inputs)) return false;
    ModelBuilder declared = nodes_;
    for (size_t i = 0; i < inputs.size(); ++i) declared.input(session_->inputs()[i].name, inputs[i]);
    const Inputs expected = evaluate_model(declared.bytes(), inputs);
    return std::equal(expected.begin(), expected.end(), outputs_.begin(), outputs_.end(),
                      [](const HostTensor& a, const Datum& b) { return a.same_content(*b.tensor().host); });
  }

 private:
  ModelBuilder nodes_;
  std::unique_ptr<Session> session_;
  std::vector<Datum> outputs_;
};

HostSession top_k(int axis = -1, int largest = 1) {
  ModelBuilder nodes;
  nodes.node("TopK", {"x", "k"}, {"v", "i"}, {{"axis", axis}, {"largest", largest}}).output("v").output("i");
  return {nodes, {"x", "k"}};
}

ModelBuilder one_node(const std::string& type, const ModelBuilder::Names& inputs = {"a", "b"}) {
  return ModelBuilder().node(type, inputs, {"y"}).output("y");
}

TEST(HostPath, SelectsFromAVocabularyAtEveryKAndRank) {
  HostSession session = top_k();
  for (const Extents& shape : {Extents{151936}, {1, 32003}, {2, 1001}}) {
    for (const int64_t k : {50, 1, 0, 7, 300})
      EXPECT_TRUE(session.matches_evaluator({random_tensor(DType::f32, shape, 1), integers({k})})) << k;
  }
}

TEST(HostPath, OrdersTiesZerosAndNansAsTheSortDoes) {
  const std::vector<double> kinds = {1, -0.0, NAN, -INFINITY, 0, 1e-42, INFINITY, -2.5};
  for (const size_t kind_count : {1, 2, 3, 8}) {
    std::vector<double> values;
    for (size_t i = 0; i < 3 * 75; ++i) values.push_back(kinds[(i * i + i / 5) % kind_count]);
    for (const int largest : {0, 1}) {
      HostSession rows = top_k(1, largest);
      HostSession columns = top_k(0, largest);
      for (const int64_t k : {0, 1, 2, 9, 37, 38, 74, 75}) {
        EXPECT_TRUE(rows.matches_evaluator({HostTensor::from_reals(DType::f32, {3, 75}, values), integers({k})}));
        EXPECT_TRUE(columns.matches_evaluator({HostTensor::from_reals(DType::f32, {75, 3}, values), integers({k})}));
      }
    }
  }
}

TEST(HostPath, SlicesEveryWidthOfElementInBothDirections) {
  const ModelBuilder::Names inputs = {"x", "starts", "ends", "axes", "steps"};
  for (const DType type : {DType::u8, DType::f16, DType::f32, DType::i64}) {
    HostSession session(one_node("Slice", inputs), inputs);
    const HostTensor x = random_tensor(type, {3, 90, 70}, 2);
    EXPECT_TRUE(
        session.matches_evaluator({x, integers({5, 9}), integers({60, 41}), integers({1, 2}), integers({1, 1})}));
    EXPECT_TRUE(
        session.matches_evaluator({x, integers({2, 60}), integers({0, 3}), integers({0, 2}), integers({-1, -4})}));
    EXPECT_TRUE(session.matches_evaluator({x, integers({7}), integers({7}), integers({1}), integers({1})}));
  }
}

TEST(HostPath, EachCallGoesWhereItIsQuicker) {
  HostSession session(one_node("MatMul"), {"a", "b"});
  const HostTensor small = random_tensor(DType::f32, {6, 6}, 3);
  const HostTensor large = random_tensor(DType::f32, {200, 200}, 4);
  EXPECT_TRUE(session.matches_evaluator({small, small}));
  EXPECT_TRUE(session.uses_gpu({large, large}));
  EXPECT_TRUE(session.matches_evaluator({small, small}));
  EXPECT_TRUE(top_k().uses_gpu({random_tensor(DType::f32, {50000}, 5), integers({50000})}));
}

TEST(HostPath, LeavesEverythingElseToTheGpu) {
  const HostTensor x = random_tensor(DType::f32, {4}, 6);
  const ModelBuilder::Names both = {"a", "b"};
  EXPECT_FALSE(HostSession(one_node("Add"), both).uses_gpu({x, x}));
  EXPECT_TRUE(HostSession(one_node("Add"), both, false).uses_gpu({x, x})) << "not allowed";
  EXPECT_TRUE(HostSession(one_node("Add"), both).uses_gpu({x, x}, {.keep_on_gpu = {"y"}})) << "wanted there";
  EXPECT_TRUE(HostSession(one_node("Add").node("Relu", {"y"}, {"z"}).output("z"), both).uses_gpu({x, x}));
  EXPECT_TRUE(HostSession(one_node("RandomUniformLike", {"a"}), {"a"}).uses_gpu({x}));
  const HostTensor weight = random_tensor(DType::f32, {4, 300}, 7);
  EXPECT_TRUE(HostSession(one_node("MatMul").initializer("b", weight), {"a"}).uses_gpu({x}));
}

}  // namespace
}  // namespace weft::test
