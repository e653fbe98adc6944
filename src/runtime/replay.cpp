#include "runtime/replay.h"

#include <algorithm>

#include "base/math.h"
#include "passes/layout/caches.h"

namespace weft::runtime {
namespace {

// A state takes turns between two buffers, or among five while steps are submitted ahead.
constexpr size_t kMostBindGroupsEach = 8, kRememberedRuns = 4;

}  // namespace

Replay::Replay(Variant variant, Resources& resources, Weights& weights, const Buffers& arenas)
    : variant_(std::move(variant)), resources_(resources), weights_(weights), arenas_(arenas) {
  create_objects();
}

kernels::Schedules Replay::alternatives(size_t step) { return kernels::alternatives(variant_.program, step); }

void Replay::reschedule(size_t step, const kernels::Schedule& schedule) {
  forget_sizes();
  kernels::reschedule(variant_.program, step, schedule);
  variant_.stage.signature.guards = variant_.stage.symbols->guards();
  create_objects();
}

void Replay::create_objects() {
  const kernels::Program& program = variant_.program;
  std::vector<std::shared_ptr<Pipeline>> pipelines;
  for (const kernels::Kernel& kernel : program.kernels) pipelines.push_back(resources_.pipeline(kernel));
  pipelines_ = std::move(pipelines);
  constants_ = resources_.constants(program);
}

bool Replay::adds_fixed_entries() const {
  const std::vector<Variant::Append>& appends = variant_.appends;
  return !appends.empty() && appends[0].past && appends[0].added.is_constant();
}

// While a decoder adds a token at a time, tensors that grow with the context get their room when the caches do.
std::vector<uint64_t> Replay::wanted_room(std::vector<uint64_t> bytes, std::span<const int64_t> symbols) {
  if (!adds_fixed_entries()) return bytes;
  const Variant::Append& first = variant_.appends[0];
  if (std::exchange(planned_cache_bytes_, bytes[first.tensor]) == bytes[first.tensor]) return bytes;
  const kernels::Program& program = variant_.program;
  const ir::Dim& length = first.node->dim(-2);
  const auto capacity = static_cast<uint64_t>(passes::cache_capacity(length).evaluate(symbols));
  for (kernels::TensorId id = 0; id < bytes.size(); ++id) {
    const kernels::Storage& tensor = program.tensors[id];
    const auto grows = [&](const ir::Dim& dim) {
      return dim.evaluate(symbols) == length.evaluate(symbols) && !dim.is_constant();
    };
    if (tensor.is_cache || std::ranges::none_of(tensor.shape, grows)) continue;
    const uint64_t most = tensor.segments * ir::segment_bytes(resources_.target().limits);
    bytes[id] = std::min(round_up(bytes[id] * capacity / length.evaluate(symbols), 16), most);
  }
  return bytes;
}

void Replay::replan(std::span<const int64_t> symbols) {
  const ir::Limits& limits = resources_.target().limits;
  std::vector<uint64_t> bytes = wanted_room(plan::tensor_bytes(variant_.program, symbols), symbols);
  for (const Variant::Append& append : variant_.appends) bytes[append.tensor] = 0;
  if (!layout_.holds(bytes)) {
    layout_ = plan::lay_out(variant_.program, variant_.outputs, bytes, layout_, limits);
    unbind();
  }
  double wanted = 0, room = 1;
  for (kernels::TensorId id = 0; id < bytes.size(); ++id) {
    if (layout_.places[id].empty()) continue;
    wanted += static_cast<double>(bytes[id]);
    room += static_cast<double>(layout_.capacities[id]);
  }
  used_bytes_ = static_cast<uint64_t>(static_cast<double>(layout_.bytes()) * wanted / room);
  plan::Launches launches =
      plan::plan_launches(variant_.program, symbols, limits, resources_.device().pace().submission_limit());
  const auto same_kernel = [](const plan::Launch& a, const plan::Launch& b) { return a.kernel == b.kernel; };
  if (!std::equal(launches.launches.begin(), launches.launches.end(), launches_.launches.begin(),
                  launches_.launches.end(), same_kernel))
    unbind();
  launches_ = std::move(launches);
  for (size_t i = 0; i < dispatches_.size(); ++i) dispatches_[i].workgroups = launches_.launches[i].workgroups;
  if (adds_fixed_entries()) size_range_.emplace(variant_.program, layout_, launches_, symbols);
}

void Replay::resize(std::vector<int64_t> symbols) {
  if (!keeps_pace() || !size_range_ || !size_range_->update(launches_, symbols)) replan(symbols);
  symbols_ = std::move(symbols);
  const auto block = std::as_bytes(std::span(launches_.uniforms));
  if (block.empty()) return;
  if (!uniforms_ || uniforms_->size() < block.size())
    uniforms_ = resources_.allocate(block.size(), BufferUsage::uniform, Purpose::staging);
  resources_.device().write(uniforms_->id(), 0, block);
}

void Replay::forget_sizes() {
  unbind();
  layout_ = {};
  symbols_.reset();
  size_range_.reset();
  planned_cache_bytes_ = 0;
}

void Replay::unbind() {
  is_bound_ = false;
  attached_.assign(variant_.program.tensors.size(), {});
  bind_groups_.clear();
  dispatches_.clear();
  history_.clear();
  stale_.clear();
}

void Replay::bind(size_t launch) {
  const plan::Launch& planned = launches_.launches[launch];
  const std::vector<kernels::Binding>& bindings = variant_.program.kernels[planned.kernel].bindings;
  std::vector<uint64_t> serials(bindings.size());
  for (size_t i = 0; i < bindings.size(); ++i) serials[i] = attached_[bindings[i].tensor].serial;
  std::list<Bound>& known = bind_groups_[launch];
  if (const auto same = std::ranges::find(known, serials, &Bound::serials); same != known.end()) {
    known.splice(known.begin(), known, same);
  } else {
    std::vector<BufferRange> tensors(bindings.size());
    for (size_t i = 0; i < bindings.size(); ++i) tensors[i] = segments(bindings[i].tensor).at(bindings[i].segment);
    known.push_front(
        {std::move(serials), resources_.bind(*pipelines_[planned.kernel], std::move(tensors), *uniforms_, planned)});
  }
  dispatches_[launch].bind_group = known.front().group.id();
  if (known.size() <= kMostBindGroupsEach) return;
  known.pop_back();
  history_.clear();
}

void Replay::bind() {
  unbind();
  const kernels::Program& program = variant_.program;
  bind_groups_.resize(launches_.launches.size());
  for (const plan::Launch& launch : launches_.launches) {
    dispatches_.push_back({pipelines_[launch.kernel]->id(), 0, launch.workgroups});
    const auto is_cache = [&](const kernels::Binding& binding) { return program.tensors[binding.tensor].is_cache; };
    if (std::ranges::none_of(program.kernels[launch.kernel].bindings, is_cache)) bind(dispatches_.size() - 1);
  }
  is_bound_ = true;
}

void Replay::attach(const Attachments& buffers) {
  std::vector<bool> has_moved;
  auto next = buffers.begin();
  for (kernels::TensorId tensor = 0; tensor < attached_.size(); ++tensor) {
    Attached now;
    if (next != buffers.end() && next->first == tensor) {
      const Buffer& buffer = *(next++)->second;
      const std::vector<plan::Place>& places = layout_.places[tensor];
      now = {buffer.serial(), {buffer.id(), 0, std::min(buffer.size(), places.empty() ? UINT64_MAX : places[0].size)}};
    }
    if (std::exchange(attached_[tensor], now).serial == now.serial) continue;
    has_moved.resize(attached_.size());
    has_moved[tensor] = true;
  }
  for (size_t launch = 0; launch < dispatches_.size() && !has_moved.empty(); ++launch) {
    const auto is_stale = [&](const kernels::Binding& binding) { return has_moved[binding.tensor]; };
    if (std::ranges::any_of(variant_.program.kernels[launches_.launches[launch].kernel].bindings, is_stale))
      stale_.insert(launch);
  }
}

void Replay::note_run() {
  history_.push_front(dispatches_);
  if (history_.size() > kRememberedRuns) history_.pop_back();
}

std::span<const Dispatch> Replay::expected_dispatches() const {
  if (history_.empty()) return {};
  const auto before = std::find(std::next(history_.begin()), history_.end(), history_.front());
  return before == history_.end() ? std::span<const Dispatch>() : *std::prev(before);
}

void Replay::refresh(size_t count) {
  for (; !stale_.empty() && *stale_.begin() < count; stale_.erase(stale_.begin())) bind(*stale_.begin());
}

std::vector<BufferRange> Replay::segments(kernels::TensorId tensor) const {
  const ir::Node* node = variant_.program.tensors[tensor].node;
  if (node != nullptr && node->op == ir::Op::weight) return weights_.segments(node->slot()).ranges;
  if (node != nullptr && node->op == ir::Op::constant) return constants_.at(tensor)->ranges;
  if (attached_[tensor].serial != 0) return {attached_[tensor].range};
  std::vector<BufferRange> ranges;
  for (const plan::Place& place : layout_.places[tensor])
    ranges.push_back({arenas_[place.arena]->id(), place.offset, place.size});
  return ranges;
}

}  // namespace weft::runtime
