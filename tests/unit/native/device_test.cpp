#include <gtest/gtest.h>

#include <deque>

#include "runtime/device/choose_adapter.h"
#include "runtime/tensor.h"
#include "support/gpu.h"

namespace weft::runtime {
namespace {

constexpr Access kLayout[] = {Access::read, Access::read_write};
constexpr const char* kTriple = R"(
@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { output[id.x] = 3 * input[id.x]; })";

class NativeDevice : public testing::TestWithParam<bool> {
 protected:
  Dispatch prepare(const std::string& wgsl, uint64_t bound_bytes = 16) {
    const uint32_t values[] = {1, 2, 3, 4};
    device->write(input.id(), 0, std::as_bytes(std::span(values)));
    const PipelineId pipeline = device->compile(wgsl, kLayout);
    device->settle().wait();
    const BufferRange bindings[] = {{input.id(), 0, bound_bytes}, {output.id(), 0, 16}};
    return {pipeline, device->bind(pipeline, bindings), {4, 1}};
  }

  // Reads two separate ranges, the first at an offset that cannot be mapped by itself.
  void expect_tripled(std::span<const Dispatch> dispatches) {
    const Copy copy{{output.id(), 0, 16}, staging.id(), 0};
    device->submit(dispatches, {&copy, 1});
    uint32_t second = 0, fourth = 0;
    const BufferRange ranges[] = {{staging.id(), 4, 4}, {staging.id(), 12, 4}};
    std::byte* const destinations[] = {reinterpret_cast<std::byte*>(&second), reinterpret_cast<std::byte*>(&fourth)};
    device->read(ranges, destinations).wait();
    EXPECT_EQ(second, 6U);
    EXPECT_EQ(fourth, 12U);
  }

  void expect_working() {
    const Dispatch dispatch = prepare(kTriple);
    expect_tripled({&dispatch, 1});
  }

  std::shared_ptr<Device> device = GetParam() ? test::default_limits_gpu() : test::gpu();
  Buffer input{device, 16, BufferUsage::storage};
  Buffer output{device, 16, BufferUsage::storage};
  Buffer staging{device, 16, BufferUsage::readback};
};

INSTANTIATE_TEST_SUITE_P(DefaultLimits, NativeDevice, testing::Bool());

TEST_P(NativeDevice, RunsAKernel) { expect_working(); }

TEST_P(NativeDevice, TimesEachDispatchAndRunsIt) {
  const std::vector<Dispatch> dispatches(3, prepare(kTriple));
  EXPECT_EQ(device->time(dispatches).wait().size(), 3U);
  expect_tripled({});
}

TEST_P(NativeDevice, ReadsEachSubmissionsResultWhileLaterOnesAreQueued) {
  const Dispatch dispatch = prepare(kTriple);
  std::deque<Buffer> readbacks;
  for (uint32_t step = 0; step < 4; ++step) {
    device->write(input.id(), 0, std::as_bytes(std::span(&step, 1)));
    const Copy copy{{output.id(), 0, 4}, readbacks.emplace_back(device, 4, BufferUsage::readback).id(), 0};
    device->submit({&dispatch, 1}, {&copy, 1});
  }
  for (const uint32_t step : {1, 0, 3, 3, 2}) {
    uint32_t value = UINT32_MAX;
    const BufferRange range{readbacks[step].id(), 0, 4};
    auto* const destination = reinterpret_cast<std::byte*>(&value);
    device->read({&range, 1}, {&destination, 1}).wait();
    EXPECT_EQ(value, 3 * step);
  }
}

TEST_P(NativeDevice, SurvivesABadShader) {
  EXPECT_THROW(prepare("fn main( {"), Error);
  expect_working();
}

TEST_P(NativeDevice, SurvivesBadBindings) {
  for (const uint64_t bound_bytes : {0, 1024}) {
    const Dispatch dispatch = prepare(kTriple, bound_bytes);
    EXPECT_THROW(expect_tripled({&dispatch, 1}), Error);
    expect_working();
  }
}

TEST_P(NativeDevice, SurvivesAnOversizedDispatch) {
  Dispatch dispatch = prepare(kTriple);
  dispatch.workgroups[0] = device->info().target.limits.max_workgroups_per_dimension + 1;
  EXPECT_THROW(expect_tripled({&dispatch, 1}), Error);
  expect_working();
}

TEST_P(NativeDevice, SurvivesAnOversizedBuffer) {
  const Buffer huge(device, device->info().target.limits.max_buffer_size + 4, BufferUsage::storage);
  EXPECT_THROW(device->settle().wait(), Error);
  expect_working();
}

TEST_P(NativeDevice, SurvivesADestroyedBuffer) {
  Dispatch dispatch = prepare(kTriple);
  {
    const Buffer gone(device, 16, BufferUsage::storage);
    const BufferRange bindings[] = {{gone.id(), 0, 16}, {output.id(), 0, 16}};
    dispatch.bind_group = device->bind(dispatch.pipeline, bindings);
  }
  EXPECT_THROW(expect_tripled({&dispatch, 1}), Error);
  expect_working();
}

TEST(DefaultLimits, AreThoseOfWebGpu) {
  const ir::Target& target = test::default_limits_gpu()->info().target;
  const ir::Limits standard;
  EXPECT_EQ(target.limits.max_buffer_size, standard.max_buffer_size);
  EXPECT_EQ(target.limits.max_binding_size, standard.max_binding_size);
  EXPECT_EQ(target.limits.max_storage_buffers, standard.max_storage_buffers);
  EXPECT_EQ(target.limits.max_workgroup_memory, standard.max_workgroup_memory);
  EXPECT_EQ(target.limits.max_invocations, standard.max_invocations);
  EXPECT_FALSE(target.shader_f16);
  EXPECT_EQ(target.max_subgroup_size, 0U);
}

TEST(ChooseAdapter, TakesAnIndexOrPartOfAName) {
  const DeviceInfo adapters[] = {{.name = "GeForce RTX 4090"}, {.name = "llvmpipe (LLVM 21)"}};
  EXPECT_EQ(choose_adapter(adapters, ""), 0U);
  EXPECT_EQ(choose_adapter(adapters, "1"), 1U);
  EXPECT_EQ(choose_adapter(adapters, "4090"), 0U);
  EXPECT_EQ(choose_adapter(adapters, "LLVMPIPE"), 1U);
  EXPECT_THROW(choose_adapter(adapters, "2"), Error);
  EXPECT_THROW(choose_adapter({}, ""), Error);
}

}  // namespace
}  // namespace weft::runtime
