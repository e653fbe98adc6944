#include "assessor/measuring/stand_in_device.h"

#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "runtime/device/dry_run_device.h"

namespace weft::assessor {
namespace {

using namespace runtime;

constexpr uint64_t kPatternBytes = 256 << 10;

}  // namespace

StandInDevice::StandInDevice(DeviceInfo info, std::shared_ptr<PipelineKeeper> real, const Weightless& model,
                             std::function<void()> check_abort)
    : ForwardingDevice(real ? std::shared_ptr<Device>(real) : std::make_shared<DryRunDevice>(info.target)),
      info_(std::move(info)),
      real_(std::move(real)),
      model_(model),
      check_abort_(std::move(check_abort)) {}

BufferId StandInDevice::create_buffer(uint64_t size, BufferUsage usage) {
  const BufferId buffer = inner()->create_buffer(size, usage);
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
  inner()->destroy_buffer(buffer);
}

std::vector<uint64_t> StandInDevice::buffers_at_peak() const {
  std::vector<uint64_t> sizes;
  for (const Allocation& buffer : allocations_) {
    if (buffer.born <= peak_moment_ && peak_moment_ < buffer.died) sizes.push_back(buffer.size);
  }
  return sizes;
}

// Repeats a pattern by copies on the GPU. The seed picks where it starts, so that equal shapes get different weights.
void StandInDevice::fill(BufferRange range, Distribution distribution, uint64_t seed) {
  std::unique_ptr<Buffer>& pattern = patterns_[distribution];
  if (!pattern) {
    pattern = std::make_unique<Buffer>(inner(), kPatternBytes, BufferUsage::storage);
    const auto elements = static_cast<int64_t>(8 * kPatternBytes / ir::bit_width(distribution.dtype));
    inner()->write(pattern->id(), 0, synthesize(distribution, {elements}, 0).bytes());
  }
  std::vector<Copy> copies;
  uint64_t start = mix(0, seed) % kPatternBytes / 8 * 8;
  for (uint64_t done = 0; done < range.size; start = 0) {
    const uint64_t size = std::min(kPatternBytes - start, range.size - done);
    copies.push_back({{pattern->id(), start, size}, range.buffer, range.offset + done});
    done += size;
  }
  inner()->submit({}, copies);
}

Task<> StandInDevice::upload(BufferId buffer, uint64_t offset, onnx::Files& /*files*/, onnx::FileRange range) {
  check_abort_();
  if (is_dry()) co_return;
  if (!since_first_upload_) since_first_upload_.emplace();
  uploaded_bytes_ += range.length;
  const onnx::Weight* weight = model_.weight_at(range);
  fill({buffer, offset, round_up(range.length, 4)}, weight != nullptr ? distribution_of(*weight) : Distribution(),
       range.offset);
}

// Shaders compile meanwhile, so only what outlasts them is a delay.
Task<double> StandInDevice::upload_delay_ms() {
  constexpr uint64_t kSampleBytes = 4U << 20U;
  // A weight is read from its file before it is written.
  constexpr double kCopies = 2;
  if (uploaded_bytes_ < kSampleBytes) co_return 0;
  const double passed_ms = since_first_upload_->milliseconds();
  const Buffer sample(inner(), kSampleBytes, BufferUsage::storage);
  const std::vector<std::byte> bytes(kSampleBytes, std::byte{1});
  double least_ms = INFINITY;
  for (int trial = 0; trial < 4; ++trial) {
    const Stopwatch stopwatch;
    inner()->write(sample.id(), 0, bytes);
    co_await finish();
    least_ms = std::min(least_ms, stopwatch.milliseconds());
  }
  co_return std::max(kCopies * least_ms * static_cast<double>(uploaded_bytes_) / kSampleBytes - passed_ms, 0.0);
}

Task<> StandInDevice::try_memory(std::vector<uint64_t> sizes) {
  // Asking now and then stops at the first refusal, and nothing uses a buffer that the device has not confirmed.
  constexpr uint64_t kBytesBetweenWaits = 256U << 20U;
  std::vector<std::unique_ptr<Buffer>> buffers;
  uint64_t pending = 0;
  for (const uint64_t size : sizes) {
    buffers.push_back(std::make_unique<Buffer>(inner(), size, BufferUsage::storage));
    pending += size;
    if (pending < kBytesBetweenWaits) continue;
    pending = 0;
    co_await settle();
  }
  co_await settle();
  for (const auto& buffer : buffers) {
    fill({buffer->id(), 0, buffer->size() / 4 * 4}, Distribution(), 0);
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
  const PipelineId pipeline = inner()->compile(wgsl, layout);
  if (is_dry()) return pipeline;
  unproven_.insert(pipeline);
  shaders_[pipeline] = wgsl;
  return pipeline;
}

void StandInDevice::release_pipeline(PipelineId pipeline) {
  const auto shader = shaders_.extract(pipeline);
  if (unproven_.erase(pipeline) > 0 || !shader) return inner()->release_pipeline(pipeline);
  real_->keep(shader.mapped(), pipeline);
}

Task<> StandInDevice::settle() {
  co_await inner()->settle();
  unproven_.clear();
  check_abort_();
}

Task<> StandInDevice::read(std::span<const BufferRange> ranges, std::span<std::byte* const> destinations) {
  // Nobody looks at a large result of a dry run, and untouched memory costs nothing.
  constexpr uint64_t kLargestInspected = 64 << 10;
  if (is_dry()) {
    for (size_t i = 0; i < ranges.size(); ++i)
      std::fill_n(destinations[i], std::min(ranges[i].size, kLargestInspected), std::byte{0});
  } else {
    co_await inner()->read(ranges, destinations);
  }
  check_abort_();
}

Task<> StandInDevice::finish() {
  co_await inner()->finish();
  check_abort_();
}

Task<std::vector<double>> StandInDevice::time(std::span<const Dispatch> dispatches) {
  check_abort_();
  return inner()->time(dispatches);
}

}  // namespace weft::assessor
