#include <gtest/gtest.h>

#include "cli/inspect/auditor.h"
#include "onnx/memory_files.h"
#include "runtime/device/forwarding_device.h"
#include "support/compiled_formula.h"
#include "support/gpu.h"
#include "support/model_builder.h"

namespace weft::test {
namespace {

using namespace ir;
using namespace runtime;

// Zeroes what one dispatch wrote, in the last of its storage bindings. The auditor submits each on its own.
class ZeroingDevice : public ForwardingDevice {
 public:
  ZeroingDevice(std::shared_ptr<Device> real, std::optional<uint32_t> victim)
      : ForwardingDevice(std::move(real)), victim_(victim) {}

  BindGroupId bind(PipelineId pipeline, std::span<const BufferRange> bindings) override {
    const BindGroupId id = inner()->bind(pipeline, bindings);
    results_[id] = bindings.end()[-2];
    return id;
  }
  void submit(std::span<const Dispatch> dispatches, std::span<const Copy> copies) override {
    inner()->submit(dispatches, copies);
    if (!is_armed || dispatches.empty() || count_++ != victim_) return;
    const BufferRange& range = results_.at(dispatches[0].bind_group);
    write(range.buffer, range.offset, std::vector<std::byte>(range.size));
  }

  bool is_armed = false;

 private:
  std::optional<uint32_t> victim_;
  uint32_t count_ = 0;
  std::map<BindGroupId, BufferRange> results_;
};

// Three kernels, with a repacked weight and tensors whose channels are stored last.
inspect::Audit audit(std::optional<uint32_t> zero_kernel) {
  ModelBuilder model;
  model.input("x", DType::f32, {"batch", 16, 5, 7}).initializer("w", random_tensor(DType::f32, {16, 16, 3, 3}, 1));
  model.named("first").node("Conv", {"x", "w"}, {"a"}).named("second").node("Softmax", {"a"}, {"b"}, {{"axis", 1}});
  model.named("third").node("Conv", {"b", "w"}, {"y"}).output("y");
  const auto files = std::make_shared<onnx::MemoryFiles>(model.bytes());
  const auto device = std::make_shared<ZeroingDevice>(gpu(), zero_kernel);
  const auto session = Session::create(device, files, {.warm_up = false}).wait();
  const Feeds feeds = {{"x", Tensor(random_tensor(DType::f32, {2, 16, 5, 7}, 2))}};
  session->run(feeds, {}).wait();  // Packs the weight.
  device->is_armed = true;
  return inspect::audit(*session, feeds).wait();
}

TEST(Audit, FindsNoFaultInRightKernels) {
  const inspect::Audit result = audit({});
  EXPECT_EQ(result.right_tensors, 3);
  EXPECT_FALSE(result.first_fault);
}

TEST(Audit, NamesTheNodeOfTheKernelThatIsWrong) {
  for (uint32_t kernel = 0; const char* node : {"first", "second", "third"}) {
    const inspect::Audit result = audit(kernel);
    ASSERT_TRUE(result.first_fault) << node;
    EXPECT_EQ(result.first_fault->kernel.nodes, std::vector<std::string>{node});
    EXPECT_EQ(result.first_fault->got, "0");
    EXPECT_EQ(result.first_fault->place, kernel);
    EXPECT_EQ(result.right_tensors, kernel++);
  }
}

}  // namespace
}  // namespace weft::test
