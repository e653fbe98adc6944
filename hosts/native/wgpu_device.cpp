#include "native/wgpu_device.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <tuple>

#include "native/abort_guard.h"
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
constexpr WGPUCallbackMode kAnyTime = WGPUCallbackMode_AllowSpontaneous;
const auto kSubgroups = static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup);

// Metal has 31 slots in all. wgpu reports as many, though the uniforms take one and its own table of sizes another.
uint32_t most_storage_buffers(std::string_view backend) { return backend == "metal" ? 29 : UINT32_MAX; }

WGPUBufferUsage usage_flags(BufferUsage usage) {
  if (usage == BufferUsage::storage) return WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
  return WGPUBufferUsage_CopyDst | (usage == BufferUsage::uniform ? WGPUBufferUsage_Uniform : WGPUBufferUsage_MapRead);
}

WGPUBufferBindingType binding_type(Access access) {
  if (access == Access::uniform) return WGPUBufferBindingType_Uniform;
  return access == Access::read ? WGPUBufferBindingType_ReadOnlyStorage : WGPUBufferBindingType_Storage;
}

Owned<WGPUComputePipeline> build_pipeline(WGPUDevice device, WGPUBindGroupLayout group, const std::string& wgsl) {
  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL}, .code = to_view(wgsl)};
  const WGPUShaderModuleDescriptor shader_descriptor{.nextInChain = &source.chain};
  const auto shader = own(wgpuDeviceCreateShaderModule(device, &shader_descriptor));
  const WGPUPipelineLayoutDescriptor layout_descriptor{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const auto layout = own(wgpuDeviceCreatePipelineLayout(device, &layout_descriptor));
  const WGPUComputePipelineDescriptor descriptor{.layout = layout.get(),
                                                 .compute = {.module = shader.get(), .entryPoint = to_view("main")}};
  return own(wgpuDeviceCreateComputePipeline(device, &descriptor));
}

}  // namespace

WgpuDevice::WgpuDevice(WGPUAdapter adapter, runtime::DeviceInfo info, bool default_limits) : info_(std::move(info)) {
  request_device(adapter, default_limits);
  queue_ = own(wgpuDeviceGetQueue(device_.get()));
  read_capabilities();
}

// wgpu-native polls a device as it frees it, so a lost one is left allocated.
WgpuDevice::~WgpuDevice() {
  join_compilations(0);
  if (!errors_.is_lost()) wait_for_gpu();
  if (!errors_.is_lost()) return;
  std::ignore = queue_.release();
  std::ignore = device_.release();
}

void WgpuDevice::request_device(WGPUAdapter adapter, bool default_limits) {
  std::vector<WGPUFeatureName> features;
  for (const WGPUFeatureName feature : {WGPUFeatureName_ShaderF16, WGPUFeatureName_TimestampQuery, kSubgroups}) {
    if (!default_limits && wgpuAdapterHasFeature(adapter, feature) != 0) features.push_back(feature);
  }
  WGPULimits limits{};
  wgpuAdapterGetLimits(adapter, &limits);

  const auto on_lost = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* errors, void*) {
    static_cast<DeviceErrors*>(errors)->record_loss();
  };
  const auto on_error = [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void* errors, void*) {
    static_cast<DeviceErrors*>(errors)->record_report(to_string(message));
  };
  const auto on_device = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* context, void*) {
    WgpuDevice& self = *static_cast<WgpuDevice*>(context);
    self.device_ = own(device);
    if (!device) self.errors_.record(format("cannot open {}: {}", self.info_.name, summarize(to_string(message))));
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = default_limits ? nullptr : &limits,
      .deviceLostCallbackInfo = {.mode = kAnyTime, .callback = on_lost, .userdata1 = &errors_},
      .uncapturedErrorCallbackInfo = {.callback = on_error, .userdata1 = &errors_}};
  // wgpu-native calls back before it returns.
  wgpuAdapterRequestDevice(adapter, &descriptor, {.mode = kAnyTime, .callback = on_device, .userdata1 = this});
  throw_if_failed();
}

void WgpuDevice::read_capabilities() {
  WGPULimits limits{};
  wgpuDeviceGetLimits(device_.get(), &limits);
  info_.timestamps = wgpuDeviceHasFeature(device_.get(), WGPUFeatureName_TimestampQuery) != 0;
  // Vulkan's drivers do the zeroing themselves.
  info_.target.zeroes_serially = info_.backend != "vulkan";
  info_.target.needs_bypasses = info_.name.starts_with("SwiftShader");
  info_.target.shader_f16 = wgpuDeviceHasFeature(device_.get(), WGPUFeatureName_ShaderF16) != 0;
  info_.target.limits = {
      .max_buffer_size = limits.maxBufferSize / 4 * 4,
      .max_binding_size = limits.maxStorageBufferBindingSize / 4 * 4,
      // One binding is kept for the uniforms.
      .max_storage_buffers = std::min({limits.maxStorageBuffersPerShaderStage, limits.maxBindingsPerBindGroup - 1,
                                       most_storage_buffers(info_.backend)}),
      .max_workgroup_memory = limits.maxComputeWorkgroupStorageSize,
      .max_invocations = std::min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      .max_workgroups_per_dimension = limits.maxComputeWorkgroupsPerDimension};
  // Lets a small model meet the limits that only a large one would.
  if (const char* bytes = std::getenv("WEFT_MAX_BINDING_SIZE")) {
    ir::Limits& shrunken = info_.target.limits;
    shrunken.max_binding_size = std::clamp<uint64_t>(std::strtoull(bytes, nullptr, 10), 256, shrunken.max_binding_size);
    shrunken.max_buffer_size = std::min(shrunken.max_buffer_size, 2 * shrunken.max_binding_size);
  }
}

bool WgpuDevice::has_subgroups() const { return wgpuDeviceHasFeature(device_.get(), kSubgroups) != 0; }

void WgpuDevice::set_subgroup_sizes(uint32_t min, uint32_t max) {
  info_.target.min_subgroup_size = min;
  info_.target.max_subgroup_size = max;
}

void WgpuDevice::throw_if_failed() {
  if (!errors_.any()) return;
  if (errors_.is_lost()) note_loss();
  join_compilations(0);
  errors_.throw_any();
}

Owned<WGPUBuffer> WgpuDevice::new_buffer(uint64_t size, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = size};
  return own(wgpuDeviceCreateBuffer(device_.get(), &descriptor));
}

runtime::BufferId WgpuDevice::create_buffer(uint64_t size, BufferUsage usage) {
  return buffers_.add(new_buffer(size, usage_flags(usage)));
}

void WgpuDevice::destroy_buffer(runtime::BufferId buffer) {
  wgpuBufferDestroy(buffers_[buffer].get());
  buffers_.remove(buffer);
}

void WgpuDevice::write(runtime::BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty() || errors_.any()) return;
  wgpuQueueWriteBuffer(queue_.get(), buffers_[buffer].get(), offset, bytes.data(), bytes.size());
  staged_bytes_ += bytes.size();
  if (staged_bytes_ >= kMaxStagedBytes) drain_queue();
}

runtime::PipelineId WgpuDevice::compile(const std::string& wgsl, std::span<const Access> layout) {
  join_compilations(std::max(std::thread::hardware_concurrency(), 1U) - 1);
  return compilations_.emplace_back(compile_aside(wgsl, layout));
}

runtime::PipelineId WgpuDevice::compile_aside(const std::string& wgsl, std::span<const Access> layout) {
  keep_shader_if_asked(wgsl);
  std::vector<WGPUBindGroupLayoutEntry> entries;
  for (const Access access : layout) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = binding_type(access)}});
  }
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
  WGPUBindGroupLayout group = wgpuDeviceCreateBindGroupLayout(device_.get(), &descriptor);
  return pipelines_.add({.layout = own(group),
                         .compilation = std::async(std::launch::async, build_pipeline, device_.get(), group, wgsl)});
}

bool WgpuDevice::is_compiling(runtime::PipelineId pipeline) {
  const auto& compilation = pipelines_[pipeline].compilation;
  return compilation.valid() && compilation.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

WGPUComputePipeline WgpuDevice::compiled(runtime::PipelineId pipeline) {
  Pipeline& found = pipelines_[pipeline];
  if (found.compilation.valid()) found.handle = found.compilation.get();
  return found.handle.get();
}

void WgpuDevice::join_compilations(size_t leave) {
  for (; compilations_.size() > leave; compilations_.pop_front()) compiled(compilations_.front());
}

void WgpuDevice::release_pipeline(runtime::PipelineId pipeline) {
  compiled(pipeline);
  std::erase(compilations_, pipeline);
  pipelines_.remove(pipeline);
}

runtime::BindGroupId WgpuDevice::bind(runtime::PipelineId pipeline, std::span<const BufferRange> bindings) {
  BindGroup group;
  std::vector<WGPUBindGroupEntry> entries;
  for (const BufferRange& range : bindings) {
    group.buffers.push_back(buffers_[range.buffer]);
    // wgpu-native panics on an empty binding, but reports a misaligned one.
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .buffer = buffers_[range.buffer].get(),
                       .offset = range.offset,
                       .size = std::max<uint64_t>(range.size, 1)});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipelines_[pipeline].layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  group.handle = own(wgpuDeviceCreateBindGroup(device_.get(), &descriptor));
  return bind_groups_.add(std::move(group));
}

void WgpuDevice::release_bind_group(runtime::BindGroupId bind_group) { bind_groups_.remove(bind_group); }

Task<> WgpuDevice::settle() {
  join_compilations(0);
  throw_if_failed();
  co_return;
}

Task<> WgpuDevice::settle_pipeline(runtime::PipelineId pipeline) {
  compiled(pipeline);
  co_return;
}

Task<std::string> WgpuDevice::load_record(std::string name) { co_return read_record(name); }

void WgpuDevice::save_record(const std::string& name, const std::string& text) { write_record(name, text); }

void WgpuDevice::encode_pass(WGPUCommandEncoder encoder, std::span<const Dispatch> dispatches,
                             const WGPUComputePassTimestampWrites* timestamps) {
  const WGPUComputePassDescriptor descriptor{.timestampWrites = timestamps};
  const auto pass = own(wgpuCommandEncoderBeginComputePass(encoder, &descriptor));
  runtime::PipelineId current = 0;
  for (const auto& [pipeline, bind_group, workgroups] : dispatches) {
    const BindGroup& group = bind_groups_[bind_group];
    // wgpu-native would notice this only on submission, and panic.
    if (std::ranges::any_of(group.buffers, [](const auto& buffer) { return buffer.expired(); })) {
      errors_.record("a kernel uses a buffer that was destroyed");
    }
    if (pipeline != current) wgpuComputePassEncoderSetPipeline(pass.get(), compiled(pipeline));
    current = pipeline;
    wgpuComputePassEncoderSetBindGroup(pass.get(), 0, group.handle.get(), 0, nullptr);
    wgpuComputePassEncoderDispatchWorkgroups(pass.get(), workgroups[0], workgroups[1], 1);
  }
  wgpuComputePassEncoderEnd(pass.get());
}

void WgpuDevice::submit_encoded(WGPUCommandEncoder encoder) {
  const auto commands = own(wgpuCommandEncoderFinish(encoder, nullptr));
  WGPUCommandBuffer handle = commands.get();
  submit_commands({&handle, 1});
}

void WgpuDevice::submit_commands(std::span<const WGPUCommandBuffer> commands) {
  // wgpu-native panics on submitting commands that it found invalid.
  if (errors_.any()) return;
  if (!returns_without_abort([&] { wgpuQueueSubmit(queue_.get(), commands.size(), commands.data()); })) {
    errors_.record_loss();
  }
}

void WgpuDevice::submit(std::span<const Dispatch> dispatches, std::span<const runtime::Copy> copies) {
  const auto encoder = own(wgpuDeviceCreateCommandEncoder(device_.get(), nullptr));
  if (!dispatches.empty()) encode_pass(encoder.get(), dispatches, nullptr);
  for (const auto& [from, to, to_offset] : copies) {
    wgpuCommandEncoderCopyBufferToBuffer(encoder.get(), buffers_[from.buffer].get(), from.offset, buffers_[to].get(),
                                         to_offset, from.size);
  }
  submit_encoded(encoder.get());
}

void WgpuDevice::wait_for_gpu() {
  const Clock::time_point start = Clock::now();
  // A software device needs the CPU for itself.
  const auto should_sleep = [&] { return info_.software || Clock::now() - start > kBusyWait; };
  const auto poll_until_idle = [&] {
    while (wgpuDevicePoll(device_.get(), should_sleep(), nullptr) == 0) continue;
  };
  if (!returns_without_abort(poll_until_idle)) errors_.record_loss();
  staged_bytes_ = 0;
}

void WgpuDevice::drain_queue() {
  submit_commands({});
  if (!errors_.any()) wait_for_gpu();
}

Task<> WgpuDevice::finish() {
  drain_queue();
  throw_if_failed();
  co_return;
}

const std::byte* WgpuDevice::map(WGPUBuffer buffer, uint64_t offset, uint64_t size) {
  throw_if_failed();
  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView message, void* self, void* is_answered) {
    *static_cast<bool*>(is_answered) = true;
    if (status == WGPUMapAsyncStatus_Success) return;
    static_cast<WgpuDevice*>(self)->errors_.record_report(to_string(message));
  };
  is_map_answered_ = false;
  wgpuBufferMapAsync(buffer, WGPUMapMode_Read, offset, size,
                     {.mode = kAnyTime, .callback = on_mapped, .userdata1 = this, .userdata2 = &is_map_answered_});
  // The poll that first finds the queue empty has not always served the request.
  while (!is_map_answered_ && !errors_.any()) wait_for_gpu();
  throw_if_failed();
  return static_cast<const std::byte*>(wgpuBufferGetConstMappedRange(buffer, offset, size));
}

Task<> WgpuDevice::read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) {
  const uint64_t start = ranges.empty() ? 0 : ranges.front().offset / 8 * 8;
  const uint64_t end = ranges.empty() ? 0 : ranges.back().offset + ranges.back().size;
  if (start == end) co_return co_await finish();
  WGPUBuffer buffer = buffers_[ranges.front().buffer].get();
  const std::byte* mapped = map(buffer, start, end - start);
  for (size_t i = 0; i < ranges.size(); ++i) {
    std::copy_n(mapped + (ranges[i].offset - start), ranges[i].size, destinations[i]);
  }
  wgpuBufferUnmap(buffer);
}

void WgpuDevice::time_by_timestamps(std::span<const Dispatch> dispatches, std::vector<double>& milliseconds) {
  const auto count = static_cast<uint32_t>(2 * dispatches.size());
  const uint64_t size = count * sizeof(uint64_t);
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = count};
  const auto queries = own(wgpuDeviceCreateQuerySet(device_.get(), &descriptor));
  const auto resolved = new_buffer(size, WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
  const auto staging = new_buffer(size, usage_flags(BufferUsage::readback));

  const auto encoder = own(wgpuDeviceCreateCommandEncoder(device_.get(), nullptr));
  for (uint32_t i = 0; i < count; i += 2) {
    const WGPUComputePassTimestampWrites timestamps{queries.get(), i, i + 1};
    encode_pass(encoder.get(), dispatches.subspan(i / 2, 1), &timestamps);
  }
  wgpuCommandEncoderResolveQuerySet(encoder.get(), queries.get(), 0, count, resolved.get(), 0);
  wgpuCommandEncoderCopyBufferToBuffer(encoder.get(), resolved.get(), 0, staging.get(), 0, size);
  submit_encoded(encoder.get());

  std::vector<uint64_t> ticks(count);
  std::memcpy(ticks.data(), map(staging.get(), 0, size), size);
  wgpuBufferUnmap(staging.get());
  const double milliseconds_per_tick = wgpuQueueGetTimestampPeriod(queue_.get()) * 1e-6;
  for (uint32_t i = 0; i < count; i += 2) {
    milliseconds.push_back(static_cast<double>(std::max(ticks[i + 1], ticks[i]) - ticks[i]) * milliseconds_per_tick);
  }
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
