#include "assessor/stand_in_device.h"

#include <algorithm>

#include "base/math.h"

namespace weft::assessor {
namespace {

using namespace runtime;

constexpr uint64_t kPatternBytes = 256 << 10;
constexpr size_t kMaxSparePipelines = 1024;

}  // namespace

StandInDevice::StandInDevice(DeviceInfo info, std::shared_ptr<Device> real, const Weightless& model,
                             std::function<void()> check_abort)
    : info_(std::move(info)),
      is_dry_(!real),
      inner_(real ? std::move(real) : std::make_shared<DryRunDevice>(info_.target)),
      model_(model),
      check_abort_(std::move(check_abort)) {}

BufferId StandInDevice::create_buffer(uint64_t size, BufferUsage usage) {
  const BufferId buffer = inner_->create_buffer(size, usage);
  live_bytes_ += size;
  if (live_bytes_ > peak_bytes_) {
    peak_bytes_ = live_bytes_;
    peak_moment_ = allocations_.size();
  }
  live_[buffer] = allocations_.size();
  allocations_.push_back({size, allocations_.size(), UINT64_MAX});
  return buffer;
}

void StandInDevice::destroy_buffer(BufferId buffer) {
  if (const auto entry = live_.extract(buffer)) {
    allocations_[entry.mapped()].died = allocations_.size();
    live_bytes_ -= allocations_[entry.mapped()].size;
  }
  inner_->destroy_buffer(buffer);
}

std::vector<uint64_t> StandInDevice::buffers_at_peak() const {
  std::vector<uint64_t> sizes;
  for (const Allocation& buffer : allocations_) {
    if (buffer.born <= peak_moment_ && peak_moment_ < buffer.died) sizes.push_back(buffer.size);
  }
  return sizes;
}

// Repeats a pattern by copies on the GPU. The seed picks where it starts, so that equal shapes get different weights.
void StandInDevice::fill(BufferRange range, Look look, uint64_t seed) {
  std::unique_ptr<Buffer>& pattern = patterns_[look];
  if (!pattern) {
    pattern = std::make_unique<Buffer>(inner_, kPatternBytes, BufferUsage::storage);
    const auto elements = static_cast<int64_t>(8 * kPatternBytes / ir::bit_width(look.dtype));
    inner_->write(pattern->id(), 0, synthesize(look, {elements}, 0).bytes());
  }
  std::vector<Copy> copies;
  uint64_t start = mix(0, seed) % kPatternBytes / 8 * 8;
  for (uint64_t done = 0; done < range.size; start = 0) {
    const uint64_t size = std::min(kPatternBytes - start, range.size - done);
    copies.push_back({{pattern->id(), start, size}, range.buffer, range.offset + done});
    done += size;
  }
  inner_->submit({}, copies);
}

Task<> StandInDevice::upload(BufferId buffer, uint64_t offset, onnx::Files& /*files*/, onnx::FileRange range) {
  check_abort_();
  if (is_dry_) co_return;
  const onnx::Weight* weight = model_.weight_at(range);
  fill({buffer, offset, round_up(range.length, 4)}, weight != nullptr ? look_of(*weight) : Look(), range.offset);
}

Task<> StandInDevice::try_memory(std::vector<uint64_t> sizes) {
  // Asking now and then stops at the first refusal, and nothing uses a buffer that the device has not confirmed.
  constexpr uint64_t kBytesBetweenWaits = 256U << 20U;
  std::vector<std::unique_ptr<Buffer>> buffers;
  uint64_t pending = 0;
  for (const uint64_t size : sizes) {
    buffers.push_back(std::make_unique<Buffer>(inner_, size, BufferUsage::storage));
    pending += size;
    if (pending < kBytesBetweenWaits) continue;
    pending = 0;
    co_await settle();
  }
  co_await settle();
  for (const auto& buffer : buffers) {
    fill({buffer->id(), 0, buffer->size() / 4 * 4}, Look(), 0);
    pending += buffer->size();
    if (pending < kBytesBetweenWaits) continue;
    pending = 0;
    co_await finish();
  }
  co_await finish();
  buffers.clear();
  // A driver takes memory back only when it next looks at its queue.
  co_await finish();
}

PipelineId StandInDevice::compile(const std::string& wgsl, std::span<const Access> layout) {
  if (is_dry_) return inner_->compile(wgsl, layout);
  const auto spare = inner_->spare_pipelines.extract(wgsl);
  const PipelineId pipeline = spare ? spare.mapped() : inner_->compile(wgsl, layout);
  if (!spare) unproven_.insert(pipeline);
  shaders_[pipeline] = wgsl;
  return pipeline;
}

void StandInDevice::release_pipeline(PipelineId pipeline) {
  const auto shader = shaders_.extract(pipeline);
  auto& spares = inner_->spare_pipelines;
  if (unproven_.erase(pipeline) > 0 || !shader || spares.contains(shader.mapped()))
    return inner_->release_pipeline(pipeline);
  if (spares.size() == kMaxSparePipelines) inner_->release_pipeline(spares.extract(spares.begin()).mapped());
  spares.emplace(shader.mapped(), pipeline);
}

Task<> StandInDevice::settle() {
  co_await inner_->settle();
  unproven_.clear();
  check_abort_();
}

Task<> StandInDevice::read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) {
  // Nobody looks at a large result of a dry run, and untouched memory costs nothing.
  constexpr uint64_t kLargestInspected = 64 << 10;
  if (is_dry_) {
    for (size_t i = 0; i < ranges.size(); ++i)
      std::fill_n(destinations[i], std::min(ranges[i].size, kLargestInspected), std::byte{0});
  } else {
    co_await inner_->read(ranges, destinations);
  }
  check_abort_();
}

Task<> StandInDevice::finish() {
  co_await inner_->finish();
  check_abort_();
}

Task<std::vector<double>> StandInDevice::time(std::span<const Dispatch> dispatches) {
  check_abort_();
  return inner_->time(dispatches);
}

void StandInDevice::write(BufferId buffer, uint64_t offset, std::span<const std::byte> bytes) {
  inner_->write(buffer, offset, bytes);
}

BindGroupId StandInDevice::bind(PipelineId pipeline, std::span<const BufferRange> bindings) {
  return inner_->bind(pipeline, bindings);
}

void StandInDevice::release_bind_group(BindGroupId bind_group) { inner_->release_bind_group(bind_group); }

void StandInDevice::submit(std::span<const Dispatch> dispatches, std::span<const Copy> copies) {
  inner_->submit(dispatches, copies);
}

}  // namespace weft::assessor
