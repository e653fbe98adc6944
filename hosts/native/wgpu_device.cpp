#include "native/wgpu_device.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "native/kept_shaders.h"
#include "native/records.h"

namespace weft::native {
namespace {

using runtime::Access;
using runtime::BufferRange;
using runtime::BufferUsage;
using runtime::Dispatch;
using Clock = std::chrono::steady_clock;

// wgpu holds a copy of everything written until the queue has run.
constexpr uint64_t kMaxStagedBytes = 64U << 20U;
// Waking a sleeping thread would be a noticeable part of a run shorter than this.
constexpr std::chrono::milliseconds kBusyWait{2};
constexpr size_t kMaxTimestamps = 4096;

// Metal has 31 slots in all. wgpu may report as many, though the uniforms take one and its own table of sizes another.
uint32_t most_storage_buffers(std::string_view backend) { return backend == "metal" ? 29 : UINT32_MAX; }

}  // namespace

WgpuDevice::WgpuDevice(const wgpu::Adapter* adapter, runtime::DeviceInfo info, bool default_limits)
    : info_(std::move(info)) {
  const auto hear = [](void* errors, wgpu::Fault fault, wgpu::Text message) {
    static_cast<DeviceErrors*>(errors)->record(fault, message.str());
  };
  wgpu::Capabilities capabilities{};
  gpu_ = weft_wgpu_open(adapter, default_limits, {&errors_, hear}, &capabilities);
  if (gpu_ == nullptr) fail(ErrorKind::device, "cannot open {}: {}", info_.name, errors_.take());
  describe(capabilities);
}

WgpuDevice::~WgpuDevice() { weft_wgpu_close(gpu_); }

void WgpuDevice::describe(const wgpu::Capabilities& capabilities) {
  ir::Target& target = info_.target;
  const bool is_vulkan = info_.backend == "vulkan";
  info_.timestamps = capabilities.timestamps;
  // Workgroup memory need not be zeroed, but without that Metal can hang on workgroupUniformLoad.
  target.zeroes_serially = info_.backend == "metal";
  target.needs_bypasses = info_.name.starts_with("SwiftShader");
  target.shader_f16 = capabilities.shader_f16;
  if (!capabilities.subgroups) target.min_subgroup_size = target.max_subgroup_size = 0;
  // The kernels load matrices through pointers to vectors, which only SPIR-V allows.
  const uint32_t side = capabilities.half_matrices_of_16 ? 16 : capabilities.half_matrices_of_8 ? 8 : 0;
  if (side > 0 && capabilities.subgroups && is_vulkan)
    target.subgroup_matrices = {{ir::DType::f16, ir::DType::f32, side, side, side, true}};
  target.limits = {.max_buffer_size = capabilities.max_buffer_size / 4 * 4,
                   .max_binding_size = capabilities.max_binding_size / 4 * 4,
                   // One binding is kept for the uniforms.
                   .max_storage_buffers = std::min({capabilities.max_storage_buffers, capabilities.max_bindings - 1,
                                                    most_storage_buffers(info_.backend)}),
                   .max_workgroup_memory = capabilities.max_workgroup_memory,
                   .max_invocations = std::min(capabilities.max_invocations, capabilities.max_workgroup_width),
                   .max_workgroups_per_dimension = capabilities.max_workgroups_per_dimension};
  // Lets a small model meet the limits that only a large one would.
  if (const char* bytes = std::getenv("WEFT_MAX_BINDING_SIZE")) {
    ir::Limits& shrunken = target.limits;
    shrunken.max_binding_size = std::clamp<uint64_t>(std::strtoull(bytes, nullptr, 10), 256, shrunken.max_binding_size);
    shrunken.max_buffer_size = std::min(shrunken.max_buffer_size, 2 * shrunken.max_binding_size);
  }
}

void WgpuDevice::throw_if_failed() {
  if (!errors_.any()) return;
  if (errors_.is_lost()) note_loss();
  join_compilations(0);
  throw Error(ErrorKind::device, errors_.take());
}

runtime::BufferId WgpuDevice::create_buffer(uint64_t size, BufferUsage usage) {
  return weft_wgpu_create_buffer(gpu_, size, usage);
}

void WgpuDevice::destroy_buffer(runtime::BufferId buffer) { weft_wgpu_destroy_buffer(gpu_, buffer); }

void WgpuDevice::write(runtime::BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty() || errors_.any()) return;
  weft_wgpu_write(gpu_, {buffer, offset, bytes.size()}, bytes.data());
  staged_bytes_ += bytes.size();
  if (staged_bytes_ >= kMaxStagedBytes) drain_queue();
}

runtime::PipelineId WgpuDevice::compile(const std::string& wgsl, std::span<const Access> layout) {
  join_compilations(std::max(std::thread::hardware_concurrency(), 1U) - 1);
  return compilations_.emplace_back(compile_aside(wgsl, layout));
}

runtime::PipelineId WgpuDevice::compile_aside(const std::string& wgsl, std::span<const Access> layout) {
  keep_shader_if_asked(wgsl);
  return weft_wgpu_compile(gpu_, {wgsl.data(), wgsl.size()}, layout.data(), layout.size(),
                           info_.target.zeroes_serially);
}

bool WgpuDevice::is_compiling(runtime::PipelineId pipeline) { return weft_wgpu_is_compiling(gpu_, pipeline); }

void WgpuDevice::join_compilations(size_t leave) {
  for (; compilations_.size() > leave; compilations_.pop_front()) weft_wgpu_await_pipeline(gpu_, compilations_.front());
}

void WgpuDevice::release_pipeline(runtime::PipelineId pipeline) {
  std::erase(compilations_, pipeline);
  weft_wgpu_release_pipeline(gpu_, pipeline);
}

runtime::BindGroupId WgpuDevice::bind(runtime::PipelineId pipeline, std::span<const BufferRange> bindings) {
  return weft_wgpu_bind(gpu_, pipeline, bindings.data(), bindings.size());
}

void WgpuDevice::release_bind_group(runtime::BindGroupId bind_group) { weft_wgpu_release_bind_group(gpu_, bind_group); }

Task<> WgpuDevice::settle() {
  join_compilations(0);
  throw_if_failed();
  co_return;
}

Task<> WgpuDevice::settle_pipeline(runtime::PipelineId pipeline) {
  weft_wgpu_await_pipeline(gpu_, pipeline);
  co_return;
}

Task<std::string> WgpuDevice::load_record(std::string name) { co_return read_record(name); }

void WgpuDevice::save_record(const std::string& name, const std::string& text) { write_record(name, text); }

void WgpuDevice::submit(std::span<const Dispatch> dispatches, std::span<const runtime::Copy> copies) {
  if (!errors_.any()) weft_wgpu_submit(gpu_, dispatches.data(), dispatches.size(), copies.data(), copies.size());
}

void WgpuDevice::wait_for_gpu() {
  const Clock::time_point start = Clock::now();
  // A software device needs the CPU for itself.
  const auto should_sleep = [&] { return info_.software || Clock::now() - start > kBusyWait; };
  while (!errors_.is_lost() && !weft_wgpu_poll(gpu_, should_sleep())) continue;
  staged_bytes_ = 0;
}

void WgpuDevice::drain_queue() {
  submit({}, {});
  wait_for_gpu();
}

Task<> WgpuDevice::finish() {
  drain_queue();
  throw_if_failed();
  co_return;
}

void WgpuDevice::copy_out(BufferRange mapped, std::span<const BufferRange> ranges,
                          std::span<std::byte* const> destinations) {
  weft_wgpu_map(gpu_, mapped);
  wait_for_gpu();
  weft_wgpu_read(gpu_, ranges.data(), destinations.data(), ranges.size());
}

Task<> WgpuDevice::read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) {
  const uint64_t start = ranges.empty() ? 0 : ranges.front().offset / 8 * 8;
  const uint64_t end = ranges.empty() ? 0 : ranges.back().offset + ranges.back().size;
  if (start == end) co_return co_await finish();
  throw_if_failed();
  copy_out({ranges.front().buffer, start, end - start}, ranges, destinations);
  throw_if_failed();
}

void WgpuDevice::time_by_timestamps(std::span<const Dispatch> dispatches, std::vector<double>& milliseconds) {
  std::vector<uint64_t> ticks(2 * dispatches.size());
  const std::span bytes = std::as_writable_bytes(std::span(ticks));
  const BufferRange staging{create_buffer(bytes.size(), BufferUsage::readback), 0, bytes.size()};
  const double period = weft_wgpu_submit_timed(gpu_, dispatches.data(), dispatches.size(), staging.buffer) * 1e-6;
  std::byte* const destination = bytes.data();
  copy_out(staging, {&staging, 1}, {&destination, 1});
  destroy_buffer(staging.buffer);
  throw_if_failed();
  for (size_t i = 0; i < ticks.size(); i += 2)
    milliseconds.push_back(static_cast<double>(std::max(ticks[i + 1], ticks[i]) - ticks[i]) * period);
}

double WgpuDevice::time_by_clock(const Dispatch& dispatch) {
  const Clock::time_point start = Clock::now();
  submit({&dispatch, 1}, {});
  throw_if_failed();
  wait_for_gpu();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

Task<std::vector<double>> WgpuDevice::time(std::span<const Dispatch> dispatches) {
  co_await finish();
  std::vector<double> milliseconds;
  while (milliseconds.size() < dispatches.size()) {
    const std::span<const Dispatch> rest = dispatches.subspan(milliseconds.size());
    if (info_.timestamps) {
      time_by_timestamps(rest.first(std::min(rest.size(), kMaxTimestamps / 2)), milliseconds);
    } else {
      milliseconds.push_back(time_by_clock(rest.front()));
    }
  }
  co_return milliseconds;
}

}  // namespace weft::native
