#include "runtime/weights/identical_weights.h"

#include <algorithm>
#include <numeric>

#include "onnx/weight_files.h"

namespace weft::runtime {
namespace {

constexpr uint64_t kSampleBytes = 64, kBlockBytes = 1U << 20U;
// Bounds the reading where many different weights have one sample.
constexpr size_t kMaxComparisons = 4;

using Bytes = std::vector<std::byte>;

// A weight that may be a copy of another.
struct Candidate {
  uint32_t slot;
  onnx::FileRange range;
};
using Alike = std::vector<Candidate>;

onnx::FileRange part_of(onnx::FileRange range, uint64_t start, uint64_t most) {
  return {range.file, range.offset + start, std::min(most, range.length - start)};
}

bool is_same_place(onnx::FileRange a, onnx::FileRange b) { return a.file == b.file && a.offset == b.offset; }

Task<> read(onnx::Files& files, onnx::FileRange range, Bytes& bytes) {
  bytes.resize(static_cast<size_t>(range.length));
  return files.read(range, bytes.data());
}

// Parts each set by the bytes that lie so many halves into its weights.
Task<std::vector<Alike>> part_by_sample(std::vector<Alike> sets, uint64_t halves, onnx::Files& files) {
  const auto sample_of = [&](const Candidate& one) {
    return part_of(one.range, one.range.length / 2 * halves, kSampleBytes);
  };
  // From the end, since a download brings the first ones meanwhile.
  Alike all;
  for (const Alike& set : sets) all.insert(all.end(), set.begin(), set.end());
  std::ranges::sort(all, std::greater(), [](const Candidate& one) { return one.range.offset; });
  std::vector<onnx::FileRange> ranges;
  std::ranges::transform(all, std::back_inserter(ranges), sample_of);
  files.foresee(ranges, onnx::Urgency::at_once);
  std::map<uint32_t, Bytes> samples;
  for (const Candidate& one : all) co_await read(files, sample_of(one), samples[one.slot]);

  std::vector<Alike> parted;
  for (const Alike& set : sets) {
    std::map<Bytes, Alike> by_sample;
    for (const Candidate& one : set) by_sample[samples[one.slot]].push_back(one);
    for (auto& entry : by_sample) {
      if (entry.second.size() > 1) parted.push_back(std::move(entry.second));
    }
  }
  co_return parted;
}

// Weights that have come this far mostly equal the first of their set.
void foresee_comparisons(const std::vector<Alike>& sets, onnx::Files& files) {
  std::vector<onnx::FileRange> blocks;
  for (const Alike& set : sets) {
    for (const Candidate& one : set) {
      if (is_same_place(set[0].range, one.range)) continue;
      for (const onnx::FileRange& range : {set[0].range, one.range}) blocks.push_back(part_of(range, 0, kBlockBytes));
    }
  }
  files.foresee(blocks, onnx::Urgency::at_once);
}

Task<bool> are_equal(onnx::FileRange a, onnx::FileRange b, onnx::Files& files) {
  Bytes left, right;
  for (uint64_t start = 0; start < a.length && !is_same_place(a, b); start += kBlockBytes) {
    co_await read(files, part_of(a, start, kBlockBytes), left);
    co_await read(files, part_of(b, start, kBlockBytes), right);
    if (left != right) co_return false;
  }
  co_return true;
}

// `originals` names an earlier weight for each copy, and each other weight itself.
void drop_copies(onnx::Model& model, const std::vector<uint32_t>& originals) {
  std::vector<onnx::Weight> kept;
  std::vector<uint32_t> slots;
  for (uint32_t slot = 0; slot < originals.size(); ++slot) {
    slots.push_back(originals[slot] == slot ? static_cast<uint32_t>(kept.size()) : slots[originals[slot]]);
    if (originals[slot] == slot) kept.push_back(std::move(model.weights[slot]));
  }
  model.weights = std::move(kept);
  for (auto& [name, initializer] : model.initializers) {
    if (auto* slot = std::get_if<onnx::WeightSlot>(&initializer)) slot->index = slots[slot->index];
  }
}

}  // namespace

Task<> merge_identical_weights(onnx::Model& model, onnx::Files& files) {
  std::map<std::pair<ir::DType, ir::Extents>, std::vector<uint32_t>> by_shape;
  for (uint32_t slot = 0; slot < model.weights.size(); ++slot)
    by_shape[{model.weights[slot].dtype, model.weights[slot].shape}].push_back(slot);
  std::erase_if(by_shape, [](const auto& alike) { return alike.second.size() == 1; });

  onnx::WeightFiles located;
  std::vector<Alike> sets;
  for (const auto& alike : by_shape) {
    sets.emplace_back();
    for (const uint32_t slot : alike.second) {
      const onnx::FileRange range = co_await located.locate(model.weights[slot], files);
      sets.back().push_back({slot, range});
    }
  }
  // The start of a weight in the model's own file has come with its header.
  sets = co_await part_by_sample(std::move(sets), 0, files);
  sets = co_await part_by_sample(std::move(sets), 1, files);

  foresee_comparisons(sets, files);
  std::vector<uint32_t> originals(model.weights.size());
  std::iota(originals.begin(), originals.end(), 0);
  for (const Alike& set : sets) {
    Alike distinct;
    for (const Candidate& one : set) {
      for (size_t i = 0; i < std::min(distinct.size(), kMaxComparisons) && originals[one.slot] == one.slot; ++i) {
        const bool is_copy = co_await are_equal(distinct[i].range, one.range, files);
        if (is_copy) originals[one.slot] = distinct[i].slot;
      }
      if (originals[one.slot] == one.slot) distinct.push_back(one);
    }
  }
  drop_copies(model, originals);
}

}  // namespace weft::runtime
