#include "runtime/generation/generation.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/math.h"

namespace weft::runtime {
namespace {

void check_request(const GenerationRequest& request) {
  const auto require = [](bool holds, const char* name, double value, const char* range) {
    if (!holds) fail(ErrorKind::bad_input, "{} cannot be {}; use {}", name, value, range);
  };
  // Far enough from float32's ends that no score overflows.
  const auto is_factor = [](double value) { return value >= 1e-6 && value <= 1e6; };
  const Sampling& how = request.sampling;
  const double temperature = how.actual_temperature();
  require(temperature == 0 || is_factor(temperature), "the temperature", temperature, "0, or 1e-6 to 1e6");
  require(how.top_k >= 0, "top-k", static_cast<double>(how.top_k), "0 or more");
  require(how.top_p > 0 && how.top_p <= 1, "top-p", how.top_p, "more than 0 and at most 1");
  require(is_factor(how.repetition_penalty), "the repetition penalty", how.repetition_penalty, "1e-6 to 1e6");
  require(request.max_new_tokens >= 0, "the number of new tokens", static_cast<double>(request.max_new_tokens),
          "0 or more");
  if (request.prompts.empty() || std::ranges::any_of(request.prompts, &TokenIds::empty))
    fail(ErrorKind::bad_input, "a prompt is empty; give it at least one token");
  for (const TokenIds& prompt : request.prompts) {
    for (const int64_t id : prompt)
      require(id >= 0 && id <= INT32_MAX, "a token id", static_cast<double>(id), "ids from the model's tokenizer");
  }
}

// The prompt's last token is always run, since its logits are needed.
Context shared_context(const TextModel& model, Prefix earlier, const TokenIds& prompt) {
  const int64_t common = std::ranges::mismatch(earlier.tokens, prompt).in2 - prompt.begin();
  const int64_t length = std::min({common, earlier.context.length, std::ssize(prompt) - int64_t{1}});
  return length > 0 ? model.shortened(std::move(earlier.context), length).value_or(Context()) : Context();
}

}  // namespace

Generation::Generation(Session& session, GenerationRequest request)
    : has_ended_(request.prompts.size()), stop_tokens_(request.stop_tokens), max_steps_(request.max_new_tokens) {
  check_request(request);
  const TextModel& model = session.text_model();
  const Context context =
      request.prompts.size() == 1 ? shared_context(model, std::move(request.earlier), request.prompts[0]) : Context();
  reused_tokens_ = context.length;

  const uint64_t seed = request.seed ? *request.seed : std::random_device()();
  std::map<size_t, std::vector<size_t>> by_length;
  for (size_t i = 0; i < request.prompts.size(); ++i) by_length[request.prompts[i].size()].push_back(i);
  for (auto& [length, prompts] : by_length) {
    std::vector<Batch::Row> rows;
    for (const size_t i : prompts) rows.push_back({std::move(request.prompts[i]), mix(mix(1, seed), i)});
    groups_.push_back({Batch(std::move(rows), context, request.sampling), std::move(prompts), length});
  }
}

Task<TokenIds> Generation::next(Session& session, AbortFlag abort) {
  const auto is_open = [&](size_t prompt) { return !has_ended_[prompt]; };
  if (steps_ == max_steps_ || std::ranges::count(has_ended_, false) == 0) co_return TokenIds();
  for (Group& group : groups_) {
    const bool is_behind = group.batch.rows()[0].tokens.size() == group.prompt_length + steps_;
    if (is_behind && std::ranges::any_of(group.prompts, is_open))
      co_await group.batch.advance(session.text_model(), max_steps_ - steps_, abort);
  }

  ++steps_;
  TokenIds tokens(has_ended_.size(), kEnded);
  for (auto& [batch, prompts, prompt_length] : groups_) {
    for (size_t row = 0; row < prompts.size(); ++row) {
      if (has_ended_[prompts[row]]) continue;
      const int64_t token = tokens[prompts[row]] = batch.rows()[row].tokens.back();
      has_ended_[prompts[row]] = steps_ == max_steps_ || stop_tokens_.contains(token);
    }
    if (std::ranges::none_of(prompts, is_open)) batch.stop();
  }
  co_return tokens;
}

Prefix Generation::prefix() const {
  if (has_ended_.size() != 1) return {};
  return {groups_[0].batch.rows()[0].tokens, groups_[0].batch.context()};
}

}  // namespace weft::runtime
