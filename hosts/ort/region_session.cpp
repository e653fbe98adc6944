#include "ort/region_session.h"

#include <algorithm>

namespace weft::ort {
namespace {

void check(WeftStatus status) {
  if (status == WEFT_OK) return;
  throw Ort::Exception(weft_error_message(), status == WEFT_BAD_INPUT ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL);
}

}  // namespace

RegionSession::RegionSession(const Region& region, const std::vector<Ort::OperatorSet>& opsets,
                             const WeftDevice* device, const Settings& settings) {
  for (const Ort::ConstValueInfo input : region.inputs) input_names_.push_back(input.GetName());
  const WrittenModel written(region, opsets);
  const Owned<WeftModel> model(weft_model_from_memory(written.bytes().data(), written.bytes().size()), weft_model_free);
  for (size_t i = 0; const std::span<const std::byte> weight : written.weights())
    check(weft_model_add_external_data(model.get(), std::to_string(i++).c_str(), weight.data(), weight.size()));
  weft_call_set(call_.get(), WEFT_MEMORY_BUDGET, settings.memory_budget);
  weft_call_set(call_.get(), WEFT_F16_PRODUCTS, settings.f16_products);
  check(weft_session_load(call_.get(), session_.get(), device, model.get()));
}

void RegionSession::run(Ort::KernelContext context) {
  const std::scoped_lock lock(mutex_);
  const Owned<WeftFeeds> feeds(weft_feeds_new(), weft_feeds_free);
  for (size_t i = 0; i < input_names_.size(); ++i) {
    const Ort::ConstValue input = context.GetInput(i);
    const Ort::TensorTypeAndShapeInfo info = input.GetTensorTypeAndShapeInfo();
    const std::vector<int64_t> shape = info.GetShape();
    WeftTensor* tensor = nullptr;
    check(weft_tensor_new(info.GetElementType(), shape.data(), shape.size(),
                          const_cast<void*>(input.GetTensorRawData()), input.GetTensorSizeInBytes(), &tensor));
    weft_feeds_add(feeds.get(), input_names_[i].c_str(), tensor);
    weft_tensor_free(tensor);
  }
  check(weft_session_run(call_.get(), session_.get(), feeds.get()));

  for (size_t i = 0; i < context.GetOutputCount(); ++i) {
    const Owned<WeftTensor> result(weft_call_take_output(call_.get(), i), weft_tensor_free);
    if (!result) continue;
    size_t rank = 0, size = 0;
    const int64_t* shape = weft_tensor_shape(result.get(), &rank);
    const auto* bytes = static_cast<const std::byte*>(weft_tensor_data(result.get(), &size));
    Ort::UnownedValue output = context.GetOutput(i, shape, rank);
    if (output.GetTensorTypeAndShapeInfo().GetElementType() != weft_tensor_type(result.get()))
      throw Ort::Exception("Weft and ONNX Runtime disagree on a result's type; please report this", ORT_EP_FAIL);
    std::copy_n(bytes, size, static_cast<std::byte*>(output.GetTensorMutableRawData()));
  }
}

}  // namespace weft::ort
