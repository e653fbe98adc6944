#include "runtime/memory/resources.h"

#include <algorithm>

#include "base/math.h"
#include "plan/memory.h"

namespace weft::runtime {
namespace {

constexpr uint64_t kMostSharedBytes = 64U << 20U, kLargestSharer = kMostSharedBytes / 4;

}  // namespace

void Resources::note_peak() {
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.weight_bytes + stats_.activation_bytes + staging_bytes_);
}

void Resources::set_activation_bytes(uint64_t bytes) {
  stats_.activation_bytes = bytes;
  note_peak();
}

std::shared_ptr<Buffer> Resources::allocate_shared(uint64_t size) {
  ++stats_.buffers;
  is_settled_ = false;
  return std::make_shared<Buffer>(device_, size, BufferUsage::storage);
}

std::shared_ptr<Buffer> Resources::allocate(uint64_t size, BufferUsage usage, Purpose purpose) {
  if (size > target().limits.max_buffer_size) {
    unsupported("a buffer of {} is needed, and the device allows {}; use smaller inputs", format_bytes(size),
                format_bytes(target().limits.max_buffer_size));
  }
  uint64_t& held = purpose == Purpose::weights ? stats_.weight_bytes : staging_bytes_;
  held += size;
  note_peak();
  ++stats_.buffers;
  is_settled_ = false;
  return {new Buffer(device_, size, usage), [&held](Buffer* buffer) {
            held -= buffer->size();
            delete buffer;
          }};
}

Segments Resources::allocate_segments(uint64_t size, Purpose purpose) {
  const uint64_t segment_bytes = ir::segment_bytes(target().limits);
  Buffers buffers;
  for (uint64_t start = 0; start < size; start += segment_bytes) {
    buffers.push_back(
        allocate(round_up(std::min(segment_bytes, size - start), kSizeUnit), BufferUsage::storage, purpose));
  }
  return {buffers, ranges_of(buffers)};
}

uint64_t Resources::room_for(uint64_t size) { return round_up(size, plan::kOffsetAlignment); }

std::vector<Segments> Resources::allocate_together(std::span<const uint64_t> sizes) {
  const ir::Limits& limits = target().limits;
  std::vector<Segments> places(sizes.size());
  std::vector<size_t> sharers;
  uint64_t end = 0;
  const auto allocate_for_sharers = [&] {
    if (sharers.empty()) return;
    const std::shared_ptr<Buffer> buffer = allocate(std::exchange(end, 0), BufferUsage::storage, Purpose::weights);
    for (const size_t i : std::exchange(sharers, {})) {
      places[i].buffers = {buffer};
      places[i].ranges[0].buffer = buffer->id();
    }
  };
  for (size_t i = 0; i < sizes.size(); ++i) {
    const uint64_t size = round_up(sizes[i], kSizeUnit);
    if (size == 0 || size > std::min(kLargestSharer, ir::segment_bytes(limits))) {
      places[i] = allocate_segments(size, Purpose::weights);
      continue;
    }
    if (room_for(end) + size > std::min(kMostSharedBytes, limits.max_buffer_size)) allocate_for_sharers();
    places[i].ranges = {{0, room_for(end), size}};
    end = room_for(end) + size;
    sharers.push_back(i);
  }
  allocate_for_sharers();
  return places;
}

std::shared_ptr<Buffer> Resources::allocate_result(uint64_t size, size_t ring) {
  if (size > target().limits.max_buffer_size)
    unsupported("a result of {} exceeds the device's largest buffer; use smaller inputs", format_bytes(size));
  return allocate_cache(std::min(plan::with_room_to_grow(std::max<uint64_t>(size, 1)), target().limits.max_buffer_size),
                        false, ring);
}

std::shared_ptr<Buffer> Resources::allocate_cache(uint64_t size, bool needs_zeros, size_t ring) {
  const uint64_t created_before = results_->created();
  std::shared_ptr<Buffer> buffer = results_->take(size, needs_zeros, ring);
  stats_.buffers += results_->created() - created_before;
  return buffer;
}

const Buffer& Resources::readback(uint64_t size) {
  if (!readback_ || readback_->size() < size) {
    readback_.reset();
    readback_ = allocate(std::max(size, std::min(plan::with_room_to_grow(size), target().limits.max_buffer_size)),
                         BufferUsage::readback, Purpose::staging);
  }
  return *readback_;
}

std::shared_ptr<Pipeline> Resources::compile(const kernels::Kernel& kernel, bool is_aside) {
  std::vector<Access> layout;
  for (const kernels::Binding& binding : kernel.bindings)
    layout.push_back(binding.is_written ? Access::read_write : Access::read);
  layout.push_back(Access::uniform);
  auto pipeline = std::make_shared<Pipeline>(
      *device_, is_aside ? device_->compile_aside(*kernel.wgsl, layout) : device_->compile(*kernel.wgsl, layout));
  pipelines_[*kernel.wgsl] = {pipeline, is_aside};
  ++stats_.pipelines;
  is_settled_ &= is_aside;
  return pipeline;
}

std::shared_ptr<Pipeline> Resources::pipeline(const kernels::Kernel& kernel) {
  SharedPipeline& shared = pipelines_[*kernel.wgsl];
  std::shared_ptr<Pipeline> pipeline = shared.pipeline.lock();
  if (!pipeline) return compile(kernel, false);
  if (std::exchange(shared.is_aside, false)) wanted_from_aside_.push_back(pipeline);
  return pipeline;
}

std::shared_ptr<Pipeline> Resources::pipeline_aside(const kernels::Kernel& kernel) {
  const std::shared_ptr<Pipeline> pipeline = pipelines_[*kernel.wgsl].pipeline.lock();
  return pipeline ? pipeline : compile(kernel, true);
}

std::shared_ptr<Segments> Resources::find_constant(const ir::HostTensor& data) const {
  for (auto [same, end] = constants_.equal_range(mix_all(0, data.bytes())); same != end; ++same) {
    if (auto place = same->second.place.lock(); place && same->second.data.same_content(data)) return place;
  }
  return nullptr;
}

uint64_t Resources::missing_bytes(const ir::HostTensor& data) const {
  return find_constant(data) ? 0 : room_for(data.words().size());
}

Resources::Constants Resources::constants(const kernels::Program& program) {
  Constants found;
  std::vector<kernels::TensorId> missing;
  std::vector<uint64_t> sizes;
  for (kernels::TensorId id = 0; id < program.tensors.size(); ++id) {
    const ir::Node* node = program.tensors[id].node;
    if (node == nullptr || node->op != ir::Op::constant) continue;
    std::shared_ptr<Segments>& place = found[id] = find_constant(node->data());
    if (place) continue;
    place = std::make_shared<Segments>();
    constants_.emplace(mix_all(0, node->data().bytes()), Constant{node->data(), place});
    missing.push_back(id);
    sizes.push_back(node->data().words().size());
  }
  for (auto id = missing.begin(); Segments& place : allocate_together(sizes)) {
    write_tensor(*device_, place.ranges, program.tensors[*id].node->data());
    *found[*id++] = std::move(place);
  }
  return found;
}

BindGroup Resources::bind(const Pipeline& pipeline, std::vector<BufferRange> tensors, const Buffer& uniforms,
                          const plan::Launch& launch) {
  tensors.push_back({uniforms.id(), launch.uniform_offset, launch.uniform_size});
  ++stats_.bind_groups;
  return {*device_, device_->bind(pipeline.id(), tensors)};
}

Task<> Resources::settle() {
  const std::vector<std::shared_ptr<Pipeline>> wanted = std::exchange(wanted_from_aside_, {});
  for (const auto& pipeline : wanted) co_await device_->settle_pipeline(pipeline->id());
  if (is_settled_) co_return;
  is_settled_ = true;
  std::erase_if(pipelines_, [](const auto& entry) { return entry.second.pipeline.expired(); });
  std::erase_if(constants_, [](const auto& entry) { return entry.second.place.expired(); });
  co_await device_->settle();
}

void Resources::forget_shared() {
  pipelines_.clear();
  wanted_from_aside_.clear();
  constants_.clear();
  drop_spare_buffers();
}

void Resources::drop_spare_buffers() {
  readback_.reset();
  results_ = std::make_shared<BufferPool>(device_);
}

std::vector<BufferRange> ranges_of(const Buffers& buffers) {
  std::vector<BufferRange> ranges;
  for (const auto& buffer : buffers) ranges.push_back({buffer->id(), 0, buffer->size()});
  return ranges;
}

void write_tensor(Device& device, const std::vector<BufferRange>& segments, const ir::HostTensor& data) {
  for_each_segment(segments, data.words().size(), [&](const BufferRange& range, uint64_t start) {
    const auto bytes = data.bytes().subspan(static_cast<size_t>(start));
    const auto whole = static_cast<size_t>(std::min<uint64_t>(range.size, bytes.size() / 4 * 4));
    if (whole > 0) device.write(range.buffer, range.offset, bytes.first(whole));
    if (whole == range.size) return;
    std::array<std::byte, 4> last_word{};
    std::ranges::copy(bytes.subspan(whole), last_word.begin());
    device.write(range.buffer, range.offset + whole, last_word);
  });
}

}  // namespace weft::runtime
