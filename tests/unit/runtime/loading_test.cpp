#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "runtime/device/dry_run_device.h"
#include "support/compiled_formula.h"
#include "support/evaluate_model.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

constexpr uint64_t kBranchWeightBytes = uint64_t{40} * 40 * 4;

// Three products, which become one on a pack of their weights.
ModelBuilder& add_products(ModelBuilder& model, const std::string& y) {
  for (const std::string name : {"q", "k", "v"}) model.node("MatMul", {"x", "w" + name}, {name});
  return model.node("Sum", {"q", "k", "v"}, {y}).output(y);
}

ModelBuilder with_weights() {
  ModelBuilder model;
  for (const std::string name : {"q", "k", "v", "u"})
    model.initializer("w" + name, random_tensor(ir::DType::f32, {40, 40}, name[0]));
  return model.input("x", ir::DType::f32, {3, 40});
}

std::shared_ptr<onnx::Files> branching_files() {
  ModelBuilder products;
  const ModelBuilder other = ModelBuilder().node("MatMul", {"x", "wu"}, {"b"}).output("b");
  return std::make_shared<onnx::MemoryFiles>(
      with_weights()
          .input("flag", ir::DType::boolean, {})
          .node("If", {"flag"}, {"y"}, {{"then_branch", add_products(products, "a")}, {"else_branch", other}})
          .output("y")
          .bytes());
}

TEST(Loading, WeightsBehindBranchesAreLoadedByCreateAndPackedLater) {
  std::shared_ptr<onnx::Files> files = branching_files();
  const std::weak_ptr<onnx::Files> watched = files;
  std::vector<uint64_t> progress;
  const auto note = [&](uint64_t loaded, uint64_t total) {
    EXPECT_EQ(total, 4 * kBranchWeightBytes);
    progress.push_back(loaded / kBranchWeightBytes);
  };
  const auto session = runtime::Session::create(gpu(), std::move(files), {.on_progress = note}).wait();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(session->stats().weight_bytes, 4 * kBranchWeightBytes);

  const ir::HostTensor x = random_tensor(ir::DType::f32, {3, 40}, 1);
  const ir::HostTensor flag = ir::HostTensor::from_integers(ir::DType::boolean, {}, {1});
  const auto outputs = session->run({{"x", runtime::Tensor(x)}, {"flag", runtime::Tensor(flag)}}, {}).wait();
  ModelBuilder reference = with_weights();
  const ir::HostTensor expected = evaluate_model(add_products(reference, "y").bytes(), {x})[0];
  EXPECT_EQ(difference(*outputs[0].tensor().host, expected, ir::DType::f32), "");
  EXPECT_EQ(session->stats().weight_bytes, 4 * kBranchWeightBytes) << "a pack replaces its members";
  EXPECT_EQ(progress, (std::vector<uint64_t>{1, 2, 3, 4}));
}

TEST(Loading, WeightsOverTheBudgetAreRefusedBeforeAnyIsLoaded) {
  const auto device = std::make_shared<runtime::DryRunDevice>();
  EXPECT_THROW(runtime::Session::create(device, branching_files(), {.memory_budget = 3 * kBranchWeightBytes}).wait(),
               Error);
  EXPECT_EQ(device->counts().peak_bytes, 0U);
}

}  // namespace
}  // namespace weft::test
