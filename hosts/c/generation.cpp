#include "runtime/generation/generation.h"

#include <algorithm>
#include <cmath>

#include "c/objects.h"

using namespace weft;

struct WeftGeneration {
  std::weak_ptr<runtime::Session> session;
  c::Turn turn;
  runtime::GenerationRequest request{};
  bool follows_another_session = false;
  std::optional<runtime::Generation> started{};
};

namespace {

Task<> next_tokens(WeftCall& call, WeftGeneration& generation) {
  const std::shared_ptr<runtime::Session> session = generation.session.lock();
  if (!session) fail(ErrorKind::bad_input, "the generation's session is gone; keep it until the last token");
  if (generation.follows_another_session)
    fail(ErrorKind::bad_input, "the earlier generation is of another session; go on from one of this session");
  if (!generation.started) {
    generation.started.emplace(*session, generation.request);
    generation.request = {};
  }
  const runtime::TokenIds tokens = co_await generation.started->next(*session, call.aborted);
  if (tokens.empty()) co_return;
  call.outputs.emplace_back(new WeftTensor{ir::HostTensor::from_integers(ir::DType::i64, {std::ssize(tokens)}, tokens)},
                            weft_tensor_free);
}

}  // namespace

WeftGeneration* weft_generation_new(const WeftSession* session, const WeftGeneration* earlier) {
  const auto held = c::wait_for(session->turn);
  auto* generation = new WeftGeneration{session->session, session->turn};
  if (earlier == nullptr) return generation;
  generation->follows_another_session = earlier->session.lock() != session->session;
  if (!generation->follows_another_session)
    generation->request.earlier = earlier->started ? earlier->started->prefix() : earlier->request.earlier;
  return generation;
}

void weft_generation_add_prompt(WeftGeneration* generation, const int64_t* ids, size_t count) {
  generation->request.prompts.emplace_back(ids, ids + count);
}

void weft_generation_set(WeftGeneration* generation, WeftGenerationOption option, double value) {
  runtime::GenerationRequest& request = generation->request;
  const auto count = static_cast<int64_t>(std::isnan(value) ? -1 : std::clamp(value, -0x1p62, 0x1p62));
  // clang-format off
  switch (option) {
    case WEFT_MAX_NEW_TOKENS: request.max_new_tokens = count; break;
    case WEFT_TEMPERATURE: request.sampling.temperature = value; break;
    case WEFT_TOP_K: request.sampling.top_k = count; break;
    case WEFT_TOP_P: request.sampling.top_p = value; break;
    case WEFT_REPETITION_PENALTY: request.sampling.repetition_penalty = value; break;
    case WEFT_SEED: request.seed = count; break;
    case WEFT_STOP_TOKEN: request.stop_tokens.insert(count); break;
  }
  // clang-format on
}

WeftStatus weft_generation_next(WeftCall* call, WeftGeneration* generation) {
  const auto held = c::wait_for(generation->turn);
  return c::perform(*call, next_tokens(*call, *generation));
}

size_t weft_generation_reused_tokens(const WeftGeneration* generation) {
  return generation->started ? static_cast<size_t>(generation->started->reused_tokens()) : 0;
}

void weft_generation_free(WeftGeneration* generation) {
  const c::Turn turn = generation != nullptr ? generation->turn : nullptr;
  const auto held = c::wait_for(turn);
  delete generation;
}
