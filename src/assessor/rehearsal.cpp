#include "assessor/rehearsal.h"

#include "base/math.h"

namespace weft::assessor {

using namespace runtime;

Rehearsal::Rehearsal(const Subject& subject, Scenario scenario, std::shared_ptr<StandInDevice> device)
    : subject_(subject),
      scenario_(std::move(scenario)),
      device_(std::move(device)),
      hints_(subject.model->model(), subject.options) {
  observer_.replace_read = std::bind_front(&Hints::read, &hints_);
  observer_.decide_iterations = std::bind_front(&Hints::iterations, &hints_);
}

Task<> Rehearsal::load(SessionOptions options) {
  options.dims = scenario_.fixed_dims();
  options.fuse = subject_.options.fuse;
  options.f16_products = subject_.options.f16_products;
  options.observer = &observer_;
  session_ = co_await Session::create(device_, subject_.model, std::move(options));
  if (!scenario_.generates()) single_feeds_ = make_feeds(scenario_.tokens(), scenario_.first_past());
}

Feeds Rehearsal::make_feeds(int64_t tokens, int64_t past) const {
  Feeds feeds = cache_;
  for (const onnx::ValueInfo& input : subject_.model->model().graph.inputs) {
    if (!feeds.contains(input.name)) feeds[input.name] = scenario_.feed(input, tokens, past, device_->is_dry());
  }
  return feeds;
}

Task<> Rehearsal::start() {
  cache_.clear();
  past_ = 0;
  if (scenario_.generates()) co_return co_await generate(scenario_.tokens());
  const RunOptions to_host;
  co_await session_->run(single_feeds_, to_host);
}

Task<> Rehearsal::next_token() { return generate(1); }

Task<> Rehearsal::generate(int64_t tokens) {
  RunOptions options;
  for (const auto& [input, output] : scenario_.caches()) options.keep_on_gpu.insert(output);
  const std::vector<Datum> results = co_await session_->run(make_feeds(tokens, past_), options);
  std::map<std::string_view, const Datum*> by_name;
  for (size_t i = 0; i < results.size(); ++i) by_name[session_->outputs()[i].name] = &results[i];
  for (const auto& [input, output] : scenario_.caches()) cache_[input] = *by_name.at(output);
  past_ += tokens;
}

void Rehearsal::skip_to(int64_t past) {
  cache_.clear();
  past_ = past;
  for (const onnx::ValueInfo& input : subject_.model->model().graph.inputs) {
    if (!scenario_.caches().contains(input.name)) continue;
    Tensor tensor(*input.dtype, scenario_.shape_of(input, 1, past), nullptr);
    if (tensor.byte_size() > subject_.info.target.limits.max_buffer_size)
      unsupported("the cache {} exceeds the device's largest buffer; use a shorter context", quote(input.name));
    tensor.gpu = std::make_shared<Buffer>(device_, round_up(tensor.byte_size(), 4), BufferUsage::storage);
    cache_[input.name] = std::move(tensor);
  }
}

}  // namespace weft::assessor
