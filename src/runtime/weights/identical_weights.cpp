#include "runtime/weights/identical_weights.h"

#include <algorithm>
#include <numeric>

#include "runtime/weights/weight_files.h"

namespace weft::runtime {
namespace {

constexpr uint64_t kSampleBytes = 64, kBlockBytes = 1U << 20U;
// Bounds the reading where many different weights have one sample.
constexpr size_t kMaxComparisons = 4;

using Bytes = std::vector<std::byte>;

class Reader {
 public:
  explicit Reader(onnx::Files& files) : files_(files) {}

  Task<> read(onnx::FileRange range, uint64_t start, uint64_t most, Bytes& bytes) {
    bytes.resize(static_cast<size_t>(std::min(most, range.length - start)));
    return files_.read({range.file, range.offset + start, bytes.size()}, bytes.data());
  }

  Task<bool> are_equal(onnx::FileRange a, onnx::FileRange b) {
    if (a.file == b.file && a.offset == b.offset) co_return true;
    for (uint64_t start = 0; start < a.length; start += kBlockBytes) {
      co_await read(a, start, kBlockBytes, left_);
      co_await read(b, start, kBlockBytes, right_);
      if (left_ != right_) co_return false;
    }
    co_return true;
  }

 private:
  onnx::Files& files_;
  Bytes left_, right_;
};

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

  WeightFiles located;
  std::vector<onnx::FileRange> ranges(model.weights.size()), samples;
  for (const auto& alike : by_shape) {
    for (const uint32_t slot : alike.second) {
      const onnx::FileRange range = ranges[slot] = co_await located.locate(model.weights[slot], files);
      samples.push_back(
          {range.file, range.offset + range.length / 2, std::min(kSampleBytes, range.length - range.length / 2)});
    }
  }
  files.foresee(samples);

  Reader reader(files);
  std::vector<uint32_t> originals(model.weights.size());
  std::iota(originals.begin(), originals.end(), 0);
  for (const auto& alike : by_shape) {
    std::map<Bytes, std::vector<std::pair<uint32_t, onnx::FileRange>>> by_sample;
    for (const uint32_t slot : alike.second) {
      const onnx::FileRange range = ranges[slot];
      Bytes sample;
      co_await reader.read(range, range.length / 2, kSampleBytes, sample);
      auto& earlier = by_sample[sample];
      for (size_t i = 0; i < std::min(earlier.size(), kMaxComparisons) && originals[slot] == slot; ++i) {
        const bool is_copy = co_await reader.are_equal(earlier[i].second, range);
        if (is_copy) originals[slot] = earlier[i].first;
      }
      if (originals[slot] == slot) earlier.emplace_back(slot, range);
    }
  }
  drop_copies(model, originals);
}

}  // namespace weft::runtime
