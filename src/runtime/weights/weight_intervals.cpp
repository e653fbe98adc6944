#include "runtime/weights/weight_intervals.h"

#include "onnx/weight_files.h"

namespace weft::runtime {

Task<ops::WeightIntervals> read_weight_intervals(const onnx::Model& model, onnx::Files* files) {
  // The GPU checks what is larger, since compiling would have to wait for its download.
  constexpr uint64_t kMaxBytesEach = 1U << 20U;
  ops::WeightIntervals intervals;
  onnx::WeightFiles located;
  std::vector<uint32_t> slots;
  std::vector<onnx::FileRange> ranges;
  for (uint32_t slot = 0; slot < model.weights.size(); ++slot) {
    const onnx::Weight& weight = model.weights[slot];
    if ((weight.dtype != ir::DType::i32 && weight.dtype != ir::DType::i64) || size_in_bytes(weight) > kMaxBytesEach ||
        !weight.layers.empty())
      continue;
    intervals[slot] = {0, 0};
    if (files == nullptr) continue;
    const onnx::FileRange range = co_await located.locate(weight, *files);
    slots.push_back(slot);
    ranges.push_back(range);
  }
  if (!ranges.empty()) files->foresee(ranges, onnx::Urgency::at_once);
  for (size_t i = 0; i < slots.size(); ++i) {
    const onnx::Weight& weight = model.weights[slots[i]];
    const ir::HostTensor data = ir::HostTensor::uninitialized(weight.dtype, weight.shape);
    co_await files->read(ranges[i], data.bytes().data());
    intervals[slots[i]] = ir::interval_of(data);
  }
  co_return intervals;
}

}  // namespace weft::runtime
