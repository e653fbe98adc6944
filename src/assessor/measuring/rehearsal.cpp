#include "assessor/measuring/rehearsal.h"

#include "base/math.h"
#include "passes/layout/caches.h"
#include "runtime/state/cache.h"

namespace weft::assessor {

using namespace runtime;

Rehearsal::Rehearsal(const Subject& subject, Scenario scenario, std::shared_ptr<StandInDevice> device)
    : subject_(subject),
      scenario_(std::move(scenario)),
      device_(std::move(device)),
      hints_(subject.model->model(), subject.options) {
  observer_.replace_read = std::bind_front(&Hints::read, &hints_);
  observer_.decide_iterations = std::bind_front(&Hints::iterations, &hints_);
  if (scenario_.generates()) caches_ = scenario_.caches();
}

Task<> Rehearsal::load(SessionOptions options) {
  options.dims = scenario_.fixed_dims();
  options.fuse = subject_.options.fuse;
  options.f16_products = subject_.options.f16_products;
  options.observer = &observer_;
  options.refuses_bad_indices = false;
  session_ = co_await Session::create(device_, subject_.model, std::move(options));
  if (!device_->is_dry() && subject_.options.make_caller) caller_ = subject_.options.make_caller(*session_, caches_);
  if (!caller_) caller_ = direct_caller(*session_, caches_);
}

void Rehearsal::feed(int64_t tokens, int64_t past) {
  Feeds feeds;
  for (const onnx::ValueInfo& input : subject_.model->model().graph.inputs) {
    if (past == 0 || !caches_.contains(input.name))
      feeds[input.name] = scenario_.feed(input, tokens, past, device_->is_dry());
  }
  caller_->feed(std::move(feeds));
  length_ = past + tokens;
}

Task<double> Rehearsal::start() {
  if (!std::exchange(has_started_, true) || scenario_.generates()) feed(scenario_.tokens(), scenario_.first_past());
  return caller_->run();
}

Task<double> Rehearsal::next_token() {
  feed(1, length_);
  return caller_->run();
}

void Rehearsal::skip_to(int64_t length) {
  Feeds feeds;
  for (const auto& [input, output] : caches_) feeds[input] = {};
  caller_->feed(feeds);
  for (const onnx::ValueInfo& input : subject_.model->model().graph.inputs) {
    if (!caches_.contains(input.name)) continue;
    Tensor tensor(*input.dtype, scenario_.shape_of(input, 1, length), nullptr);
    if (tensor.byte_size() > subject_.info.target.limits.max_buffer_size)
      unsupported("the cache {} exceeds the device's largest buffer; use a shorter context", quote(input.name));
    // As a step would have left it, so that the next one needs only the memory that a real one does.
    const bool is_cache = tensor.shape.size() > 2 && length_of(tensor) == length && tensor.shape.back() % 4 == 0;
    const uint64_t size =
        is_cache ? tensor.byte_size() / length * round_up(length, passes::kCacheStep) : round_up(tensor.byte_size(), 4);
    tensor.gpu = std::make_shared<Buffer>(device_, size, BufferUsage::storage);
    if (is_cache) tensor.cache = std::make_shared<Cache>(tensor.gpu, tensor);
    feeds[input.name] = std::move(tensor);
  }
  caller_->feed(std::move(feeds));
  length_ = length;
}

}  // namespace weft::assessor
