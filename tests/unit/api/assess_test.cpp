#include <gtest/gtest.h>
#include <weft/weft.h>

#include <fstream>

#include "support/model_builder.h"

namespace weft {
namespace {

std::string save(const std::string& name, const std::vector<std::byte>& bytes) {
  const std::string path = testing::TempDir() + "weft-assess-" + name;
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return path;
}

// Its data file does not exist.
std::string hollow_product(int columns) {
  return save(format("{}.onnx", columns), test::ModelBuilder()
                                              .input("x", ir::DType::f32, {"batch", 64})
                                              .external("w", ir::DType::f32, {64, columns}, "absent")
                                              .node("MatMul", {"x", "w"}, {"y"})
                                              .output("y")
                                              .bytes());
}

TEST(Assess, RanksAndMeasuresVariants) {
  const std::string small = hollow_product(64), large = hollow_product(4096);
  const Assessment result = assess(Device(), {large, small}, {.memory_budget = 500'000, .batch = 3, .seconds = 0.1});
  EXPECT_TRUE(result.runs);
  EXPECT_EQ(result.model, small);
  EXPECT_EQ(result.figures.at("weight_bytes"), 64 * 64 * 4);
  EXPECT_GT(result.figures.at("run_ms"), 0);
  EXPECT_FALSE(result.variants.at(1).runs);
  EXPECT_NE(result.variants.at(1).blockers.at(0).message.find("budget"), std::string::npos);
}

TEST(Assess, PlansAlikeForAWeightlessCopy) {
  const Assessment original = assess({hollow_product(128)}, {.profile = "phone", .weightless = true});
  EXPECT_FALSE(original.figures.contains("run_ms"));
  EXPECT_EQ(assess({save("copy.onnx", original.weightless)}, {.profile = "phone"}).figures, original.figures);
}

TEST(Assess, PlansForASavedDevice) {
  constexpr std::string_view kSaved = R"([{"name": "Saved", "limits": {"max_buffer_size": 268435456,
      "max_binding_size": 134217728, "max_storage_buffers": 8, "max_workgroup_memory": 16384, "max_invocations": 256,
      "max_workgroups_per_dimension": 65535}}])";
  const auto bytes = std::as_bytes(std::span(kSaved));
  const std::vector<std::string> model = {hollow_product(128)};
  const Assessment result = assess(model, {.profile = save("device.json", {bytes.begin(), bytes.end()})});
  EXPECT_TRUE(result.verdict.starts_with("The model will run on Saved"));
  EXPECT_EQ(result.figures, assess(model).figures);
  EXPECT_THROW(assess(model, {.profile = "absent.json"}), Exception);
  EXPECT_THROW(assess(model, {.profile = model[0]}), Exception);
}

TEST(Assess, StopsAtAnyPointAndLeavesTheDeviceWorking) {
  const Device device;
  const std::string model = hollow_product(96);
  for (int checks = 0;; ++checks) {
    int left = checks;
    try {
      EXPECT_TRUE(assess(device, {model}, {.seconds = 0, .should_stop = [&] { return left-- <= 0; }}).runs);
      EXPECT_GT(checks, 5);
      return;
    } catch (const Exception& error) {
      ASSERT_EQ(error.kind(), Exception::Kind::aborted);
    }
  }
}

}  // namespace
}  // namespace weft
