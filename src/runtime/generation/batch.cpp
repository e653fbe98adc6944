#include "runtime/generation/batch.h"

#include <algorithm>

#include "base/math.h"
#include "runtime/state/cache.h"

namespace weft::runtime {
namespace {

// Bounds a prompt's activations.
constexpr int64_t kChunkTokens = 1024;

}  // namespace

ir::HostTensor Batch::tokens_between(int64_t first, int64_t end, ir::DType type) const {
  TokenIds ids;
  for (const Row& row : rows_) ids.insert(ids.end(), row.tokens.begin() + first, row.tokens.begin() + end);
  return ir::HostTensor::from_integers(type, {std::ssize(rows_), end - first}, ids);
}

Task<> Batch::submit(TextModel& model, Context context, StageValue tokens, Tensor history, AbortFlag abort) {
  TextModel::Draw draw{sampling_, {}, std::move(history)};
  // By position, so that a draw does not depend on how the prompt was fed.
  const int64_t position = context.length + tokens.tensor.shape[1];
  for (const Row& row : rows_) draw.keys.push_back(static_cast<int64_t>(mix(row.seed, position) >> 32U));
  TextModel::Step step = co_await model.step(std::move(context), std::move(tokens), std::move(draw), std::move(abort));

  // Each step has a buffer of its own to be read from, which no later step waits for or delays.
  const std::shared_ptr<Device>& device = model.runner().resources.shared_device();
  if (idle_readbacks_.empty())
    idle_readbacks_.push_back(std::make_unique<Buffer>(device, step.tokens.tensor.byte_size(), BufferUsage::readback));
  const Pending& added = pending_.emplace_back(Pending{std::move(step), std::move(idle_readbacks_.back())});
  idle_readbacks_.pop_back();
  std::vector<Copy> copies;
  transfer(*device, added.step.tokens.tensor, {{added.readback->id(), 0, added.readback->size()}}, copies);
  device->submit({}, copies);
}

// The tokens that the host has and the context lacks.
Task<> Batch::submit_known(TextModel& model, AbortFlag abort) {
  const int64_t chunk = std::max<int64_t>(kChunkTokens / std::ssize(rows_), 1);
  const auto up_to = [&](int64_t end) { return StageValue{tokens_between(context_.length, end, model.token_type())}; };
  while (length() - context_.length > chunk) {
    TextModel::Step step = co_await model.step(context_, up_to(context_.length + chunk), std::nullopt, abort);
    // A cache that was outgrown is freed only once the GPU is done with it.
    co_await model.runner().backlog.drain();
    context_ = std::move(step.context);
  }
  Tensor history = sampling_.penalizes() ? tokens_between(0, length(), ir::DType::i32) : Tensor();
  co_await submit(model, context_, up_to(length()), std::move(history), abort);
}

Task<> Batch::receive(TextModel& model) {
  Pending& oldest = pending_.front();
  const Tensor& drawn = oldest.step.tokens.tensor;
  if (!drawn.reports.empty()) co_await examine(drawn.reports);
  const ir::HostTensor tokens = ir::HostTensor::uninitialized(drawn.dtype, drawn.shape);
  const BufferRange range{oldest.readback->id(), 0, oldest.readback->size()};
  std::byte* const destination = tokens.bytes().data();
  co_await oldest.readback->device()->read(std::span(&range, 1), std::span(&destination, 1));
  model.runner().backlog.note_wait();

  for (int64_t i = 0; Row& row : rows_) row.tokens.push_back(tokens.integer(i++));
  context_ = std::move(oldest.step.context);
  idle_readbacks_.push_back(std::move(oldest.readback));
  pending_.pop_front();
  ++received_;
}

Task<> Batch::advance(TextModel& model, int64_t most_steps, AbortFlag abort) {
  check_abort(abort);
  if (pending_.empty()) co_await submit_known(model, abort);
  // The first token does not wait for the plan of the second.
  while (std::ssize(pending_) < std::min({TextModel::kMostPending, received_ + 1, most_steps})) {
    const TextModel::Step& latest = pending_.back().step;
    try {
      co_await submit(model, latest.context, latest.tokens, latest.history, abort);
    } catch (const Error& error) {
      // Such as a full context. The step may never be wanted, and if it is, it will fail again.
      if (error.kind() != ErrorKind::bad_input && error.kind() != ErrorKind::unsupported) throw;
      break;
    }
  }
  co_await receive(model);
}

void Batch::stop() {
  pending_.clear();
  idle_readbacks_.clear();
}

}  // namespace weft::runtime
