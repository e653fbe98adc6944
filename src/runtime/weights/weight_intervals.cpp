#include "runtime/weights/weight_intervals.h"

#include "onnx/weight_files.h"

namespace weft::runtime {

Task<ops::WeightIntervals> read_weight_intervals(const onnx::Model& model, onnx::Files* files) {
  // The GPU checks what is larger, since compiling would have to wait for its download.
  constexpr uint64_t kMaxBytesEach = 1U << 20U;
  ops::WeightIntervals intervals;
  std::vector<const onnx::Weight*> tables;
  for (uint32_t slot = 0; slot < model.weights.size(); ++slot) {
    const onnx::Weight& weight = model.weights[slot];
    if ((weight.dtype != ir::DType::i32 && weight.dtype != ir::DType::i64) || size_in_bytes(weight) > kMaxBytesEach ||
        !weight.layers.empty())
      continue;
    intervals[slot] = {0, 0};
    tables.push_back(&weight);
  }
  if (files == nullptr) co_return intervals;

  onnx::WeightFiles located;
  const std::vector<onnx::FileRange> ranges = co_await located.foresee(tables, *files, onnx::Urgency::at_once);
  for (size_t i = 0; i < tables.size(); ++i) {
    const ir::HostTensor data = ir::HostTensor::uninitialized(tables[i]->dtype, tables[i]->shape);
    co_await files->read(ranges[i], data.bytes().data());
    intervals[static_cast<uint32_t>(tables[i] - model.weights.data())] = ir::interval_of(data);
  }
  co_return intervals;
}

}  // namespace weft::runtime
