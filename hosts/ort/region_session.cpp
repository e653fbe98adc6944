#include "ort/region_session.h"

#include "ort/device_memory.h"

namespace weft::ort {

RegionSession::RegionSession(const Region& region, const std::vector<Ort::OperatorSet>& opsets,
                             const WeftDevice* device, const Settings& settings)
    : device_(device) {
  while (was_fetched_.size() < region.outputs.size()) was_fetched_.push_back(std::make_shared<std::atomic<bool>>(true));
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
  stop_borrowing();
  const std::scoped_lock lock(mutex_);
  const Owned<WeftFeeds> feeds(weft_feeds_new(), weft_feeds_free);
  for (size_t i = 0; i < input_names_.size(); ++i)
    weft_feeds_add(feeds.get(), input_names_[i].c_str(), load_value(context.GetInput(i), device_).get());
  size_t count = 0;
  const WeftValueInfo* outputs = weft_session_outputs(session_.get(), &count);
  for (size_t i = 0; i < count; ++i) {
    if (!*was_fetched_[i]) weft_call_keep_on_gpu(call_.get(), outputs[i].name);
  }
  check(weft_session_run(call_.get(), session_.get(), feeds.get()));

  for (size_t i = 0; i < count; ++i) {
    Owned<WeftTensor> result(weft_call_take_output(call_.get(), i), weft_tensor_free);
    if (!result) continue;
    size_t rank = 0;
    const int64_t* shape = weft_tensor_shape(result.get(), &rank);
    const Ort::UnownedValue output = context.GetOutput(i, shape, rank);
    if (output.GetTensorTypeAndShapeInfo().GetElementType() != weft_tensor_type(result.get()))
      throw Ort::Exception("Weft and ONNX Runtime disagree on a result's type; please report this", ORT_EP_FAIL);
    *was_fetched_[i] = false;
    store_value(output, std::move(result), was_fetched_[i]);
  }
}

}  // namespace weft::ort
