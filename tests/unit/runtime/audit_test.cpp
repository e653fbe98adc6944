#include <gtest/gtest.h>

#include "onnx/memory_files.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

// Three kernels, with a repacked weight and tensors whose channels are stored last.
Audit audit(std::optional<uint32_t> zero_kernel) {
  ModelBuilder model;
  model.input("x", DType::f32, {"batch", 16, 5, 7}).initializer("w", random_tensor(DType::f32, {16, 16, 3, 3}, 1));
  model.named("first").node("Conv", {"x", "w"}, {"a"}).named("second").node("Softmax", {"a"}, {"b"}, {{"axis", 1}});
  model.named("third").node("Conv", {"b", "w"}, {"y"}).output("y");
  const auto files = std::make_shared<onnx::MemoryFiles>(model.bytes());
  const auto session = Session::create(gpu(), files, {.warm_up = false, .zero_kernel = zero_kernel}).wait();
  return session->audit({{"x", Tensor(random_tensor(DType::f32, {2, 16, 5, 7}, 2))}}).wait();
}

TEST(Audit, FindsNoFaultInRightKernels) {
  const Audit result = audit({});
  EXPECT_EQ(result.right_tensors, 3);
  EXPECT_FALSE(result.first_fault);
}

TEST(Audit, NamesTheNodeOfTheKernelThatIsWrong) {
  for (uint32_t kernel = 0; const char* node : {"first", "second", "third"}) {
    const Audit result = audit(kernel);
    ASSERT_TRUE(result.first_fault) << node;
    EXPECT_EQ(result.first_fault->kernel.nodes, std::vector<std::string>{node});
    EXPECT_EQ(result.first_fault->got, "0");
    EXPECT_EQ(result.first_fault->place, kernel);
    EXPECT_EQ(result.right_tensors, kernel++);
  }
}

}  // namespace
}  // namespace weft::test
