#include "runtime/weights/weights.h"

#include "base/math.h"
#include "runtime/weights/folding.h"

namespace weft::runtime {
namespace {

using Place = std::pair<std::string_view, uint64_t>;  // A file, and an offset in it.

Place last_place(const onnx::Model& model, const std::vector<uint32_t>& slots) {
  Place last;
  for (const uint32_t slot : slots) {
    for (const onnx::Weight& stored : stored_parts(model.weights[slot]))
      last = std::max(last, Place{stored.location, stored.offset});
  }
  return last;
}

uint64_t bytes_of(const kernels::Storage& weight) { return ir::byte_size(weight.dtype, weight.size().constant()); }

}  // namespace

// The kernel that assembles a pack. Its sizes are symbolic, so that all packs of one kind share a pipeline.
struct Weights::Packer {
  Packer(const passes::WeightPack& pack, Resources& resources) : pack(pack) {
    std::vector<ir::Value> members;
    for (const passes::WeightPack::Member& member : pack.members) {
      ir::Shape shape;
      for (size_t axis = 0; axis < member.shape.size(); ++axis) {
        const bool is_shared = !members.empty() && static_cast<int>(axis) != pack.joined_axis;
        const int64_t size = member.shape[axis];
        shape.push_back(is_shared ? members[0].shape()[axis] : size == 1 ? ir::Dim(1) : symbols.add("size", size, 2));
      }
      members.push_back(ir::input(graph, member.slot, pack.dtype, shape));
    }
    program = compiler::generate({pack.assemble(members).node()}, resources.target()).wait().program;
    expect(program.kernels.size() == 1, "one kernel to pack weights");
    pipeline = resources.pipeline(program.kernels[0]);
  }

  passes::WeightPack pack;
  ir::Symbols symbols;
  ir::Graph graph;
  kernels::Program program;
  std::shared_ptr<Pipeline> pipeline;
};

Weights::Weights(const onnx::Model& model, std::shared_ptr<onnx::Files> files, Resources& resources,
                 const SessionOptions& options)
    : model_(model),
      files_(std::move(files)),
      resources_(resources),
      options_(options),
      layouts_(static_cast<uint32_t>(model.weights.size())) {
  for (const onnx::Weight& weight : model.weights) total_bytes_ += size_in_bytes(weight);
  if (total_bytes_ == 0) files_.reset();
}

std::vector<const kernels::Storage*> Weights::missing(const kernels::Program& program) const {
  std::vector<const kernels::Storage*> tensors;
  for (const kernels::Storage& tensor : program.tensors) {
    if (tensor.node != nullptr && tensor.node->op == ir::Op::weight && !loaded_.contains(tensor.node->slot()))
      tensors.push_back(&tensor);
  }
  return tensors;
}

uint64_t Weights::missing_bytes(const kernels::Program& program) const {
  uint64_t bytes = 0;
  for (const kernels::Storage* tensor : missing(program)) {
    if (!is_waiting(tensor->node->slot())) bytes += Resources::room_for(bytes_of(*tensor));
  }
  return bytes;
}

bool Weights::is_waiting(uint32_t slot) const {
  const passes::WeightPack* pack = layouts_.pack(slot);
  return waiting_.contains(pack != nullptr ? pack->members[0].slot : slot);
}

uint64_t Weights::staging_bytes(const kernels::Program& program) const {
  constexpr uint64_t kPackerUniformBytes = 1024;
  uint64_t most = 0;
  for (const kernels::Storage* tensor : missing(program)) {
    const passes::WeightPack* pack = layouts_.pack(tensor->node->slot());
    if (pack == nullptr) continue;
    uint64_t bytes = kPackerUniformBytes;
    for (const auto& member : pack->members) bytes += round_up(size_in_bytes(model_.weights[member.slot]), kSizeUnit);
    most = std::max(most, bytes);
  }
  return most;
}

void Weights::prepare_packing(const kernels::Program& program) {
  for (const kernels::Storage* tensor : missing(program)) {
    const uint32_t slot = tensor->node->slot();
    const passes::WeightPack* pack = layouts_.pack(slot);
    if (pack != nullptr && !packers_.contains(slot)) packers_[slot] = std::make_shared<Packer>(*pack, resources_);
  }
}

Task<> Weights::release_other_bytes() {
  if (files_ == nullptr || !resources_.device().holds_data()) co_return;
  std::vector<onnx::FileRange> ranges;
  for (uint32_t slot = 0; slot < model_.weights.size(); ++slot) {
    const std::vector<onnx::FileRange> parts = co_await locate(slot);
    ranges.insert(ranges.end(), parts.begin(), parts.end());
  }
  files_->keep_only(ranges);
}

Task<> Weights::load(const kernels::Program& program, AbortFlag abort) {
  ir::Nodes formulas;
  std::vector<uint32_t> slots;
  for (const kernels::Storage* tensor : missing(program)) {
    const ir::Node* formula = layouts_.folded().formula(tensor->node->slot());
    if (formula == nullptr) continue;
    formulas.push_back(formula);
    slots.push_back(tensor->node->slot());
  }
  co_await load_stored(program, abort);
  if (formulas.empty()) co_return;
  const compiler::Compiled compiled = compiler::generate(formulas, resources_.target()).wait();
  co_await load_stored(compiled.program, abort);
  std::vector<Segments> results = co_await compute_weights(compiled, *this, resources_);
  for (size_t i = 0; i < slots.size(); ++i) loaded_.emplace(slots[i], std::move(results[i]));
}

Task<> Weights::load_rest(AbortFlag abort) {
  std::vector<bool> is_loaded(model_.weights.size());
  for (const auto& entry : loaded_) {
    if (entry.first < is_loaded.size()) is_loaded[entry.first] = true;
    if (const passes::WeightPack* pack = layouts_.pack(entry.first)) {
      for (const passes::WeightPack::Member& member : pack->members) is_loaded[member.slot] = true;
    }
  }
  uint64_t needed = resources_.stats().weight_bytes;
  for (uint32_t slot = 0; slot < is_loaded.size(); ++slot)
    needed += is_loaded[slot] ? 0 : round_up(size_in_bytes(model_.weights[slot]), kSizeUnit);
  if (options_.memory_budget != 0 && needed > options_.memory_budget) {
    unsupported("the model's weights alone take {} bytes ({}), over the memory budget of {}; raise it well above that",
                needed, format_bytes(needed), format_bytes(options_.memory_budget));
  }

  std::vector<uint32_t> rest;
  for (uint32_t slot = 0; slot < is_loaded.size(); ++slot) {
    if (!is_loaded[slot]) rest.push_back(slot);
  }
  co_await foresee(rest);
  for (const uint32_t slot : rest) {
    Segments place = co_await upload(slot, Purpose::weights, abort);
    waiting_.emplace(slot, std::move(place));
  }
  co_await resources_.settle();
  files_.reset();
}

Task<> Weights::load_stored(const kernels::Program& program, AbortFlag abort) {
  return waiting_.empty() ? load_from_files(program, std::move(abort)) : lay_out_waiting(program, std::move(abort));
}

Task<> Weights::lay_out_waiting(const kernels::Program& program, AbortFlag abort) {
  // A pack's members are really freed only once the GPU has read them.
  constexpr uint64_t kBytesInFlight = 64U << 20U;
  uint64_t in_flight = 0;
  prepare_packing(program);
  const Packers packers = std::exchange(packers_, {});
  for (const kernels::Storage* tensor : missing(program)) {
    const uint32_t slot = tensor->node->slot();
    if (!is_waiting(slot)) continue;
    const auto packer = packers.find(slot);
    if (packer == packers.end()) {
      loaded_.insert(waiting_.extract(slot));
      continue;
    }
    co_await resources_.device().settle_pipeline(packer->second->pipeline->id());
    Segments packed = resources_.allocate_segments(bytes_of(*tensor), Purpose::weights);
    pack(*packer->second, waiting_, packed);
    // The members cannot be read again, so they stay until the device has accepted their pack.
    co_await resources_.settle();
    loaded_.emplace(slot, std::move(packed));
    for (const passes::WeightPack::Member& member : packer->second->pack.members) waiting_.erase(member.slot);
    in_flight += bytes_of(*tensor);
    if (in_flight >= kBytesInFlight) {
      in_flight = 0;
      co_await resources_.device().finish();
    }
    check_abort(abort);
  }
}

Task<> Weights::load_from_files(const kernels::Program& program, AbortFlag abort) {
  if (missing(program).empty()) co_return;
  uploaded_bytes_ = loaded_bytes_;

  prepare_packing(program);
  const Packers packers = std::exchange(packers_, {});
  const auto sources = [&](uint32_t slot) {
    if (!packers.contains(slot)) return std::vector{slot};
    // Siblings may share a weight, such as their zero points.
    std::vector<uint32_t> members;
    for (const passes::WeightPack::Member& member : packers.at(slot)->pack.members) {
      if (std::ranges::count(members, member.slot) == 0) members.push_back(member.slot);
    }
    return members;
  };

  // In the order of the files, so that uploads keep up with a download.
  std::multimap<Place, const kernels::Storage*> wanted;
  for (const kernels::Storage* tensor : missing(program)) {
    const uint32_t slot = tensor->node->slot();
    if (layouts_.folded().formula(slot) == nullptr) wanted.emplace(last_place(model_, sources(slot)), tensor);
  }
  std::vector<uint32_t> in_order;
  std::vector<uint64_t> sizes;
  for (const auto& entry : wanted) {
    std::ranges::copy(sources(entry.second->node->slot()), std::back_inserter(in_order));
    sizes.push_back(bytes_of(*entry.second));
  }
  // A file that is too short fails here, before anything is allocated for it.
  co_await foresee(std::move(in_order));

  // Nothing counts as loaded until the device has accepted all of it.
  std::vector<Segments> places = resources_.allocate_together(sizes);
  BySlot fresh;
  for (auto next = places.begin(); const auto& entry : wanted) {
    const uint32_t slot = entry.second->node->slot();
    const Segments& place = fresh[slot] = std::move(*next++);
    const auto packer = packers.find(slot);
    if (packer == packers.end()) {
      co_await upload(slot, place, abort);
      continue;
    }
    co_await resources_.device().settle_pipeline(packer->second->pipeline->id());
    BySlot members;
    for (const uint32_t member : sources(slot)) {
      Segments staged = co_await upload(member, Purpose::staging, abort);
      members.emplace(member, std::move(staged));
    }
    pack(*packer->second, members, place);
  }
  co_await resources_.settle();
  loaded_.merge(fresh);
  loaded_bytes_ = uploaded_bytes_;
  if (loaded_bytes_ == total_bytes_) files_.reset();
}

Task<> Weights::foresee(std::vector<uint32_t> slots) {
  if (slots.empty() || !resources_.device().holds_data()) co_return;
  std::vector<const onnx::Weight*> parts;
  for (const uint32_t slot : slots) {
    for (const onnx::Weight& stored : stored_parts(model_.weights[slot])) parts.push_back(&stored);
  }
  co_await located_.foresee(parts, *files_, onnx::Urgency::in_turn);
}

Task<std::vector<onnx::FileRange>> Weights::locate(uint32_t slot) {
  std::vector<onnx::FileRange> ranges;
  for (const onnx::Weight& stored : stored_parts(model_.weights[slot])) {
    const onnx::FileRange range = co_await located_.locate(stored, *files_);
    ranges.push_back(range);
  }
  co_return ranges;
}

Task<> Weights::upload(uint32_t slot, const Segments& place, AbortFlag abort) {
  const std::vector<onnx::FileRange> ranges = co_await locate(slot);
  auto segment = place.ranges.begin();
  uint64_t filled = 0;
  for (const onnx::FileRange& range : ranges) {
    for (uint64_t done = 0; done < range.length;) {
      if (filled == segment->size) {
        ++segment;
        filled = 0;
      }
      const onnx::FileRange part{range.file, range.offset + done,
                                 std::min(segment->size - filled, range.length - done)};
      co_await resources_.device().upload(segment->buffer, segment->offset + filled, *files_, part);
      filled += part.length;
      done += part.length;
      uploaded_bytes_ += part.length;
      if (options_.on_progress) options_.on_progress(uploaded_bytes_, total_bytes_);
      check_abort(abort);
    }
  }
}

Task<Segments> Weights::upload(uint32_t slot, Purpose purpose, AbortFlag abort) {
  Segments place = resources_.allocate_segments(size_in_bytes(model_.weights[slot]), purpose);
  co_await upload(slot, place, std::move(abort));
  co_return place;
}

void Weights::pack(const Packer& packer, const BySlot& members, const Segments& packed) {
  std::vector<std::vector<BufferRange>> segments;
  for (const kernels::Storage& tensor : packer.program.tensors)
    segments.push_back((tensor.node->op == ir::Op::input ? members.at(tensor.node->slot()) : packed).ranges);
  submit_program(packer.program, packer.symbols.hints(), segments, resources_);
}

}  // namespace weft::runtime
