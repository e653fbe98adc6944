#include <gtest/gtest.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "support/evaluate_model.h"
#include "support/model_builder.h"

namespace weft {
namespace {

using ir::DType;
using Ids = std::vector<int64_t>;

constexpr int64_t kVocabulary = 150, kWidth = 8, kPositions = 1100;

ir::HostTensor noise(const ir::Extents& shape, uint32_t seed) {
  std::mt19937 random(seed);
  ir::HostTensor values(DType::f32, shape);
  for (int64_t i = 0; i < values.size(); ++i) values.set_real(i, static_cast<double>(random()) * 0x1p-31 - 1);
  return values;
}

// The last position's logits depend on every token and its place. The head size is left free, as exporters leave it.
std::vector<std::byte> decoder(bool is_hybrid = false) {
  test::ModelBuilder model;
  model.input("input_ids", DType::i64, {"batch", "tokens"})
      .input("position_ids", DType::i64, {"batch", "tokens"})
      .input("past.key", DType::f32, {"batch", 1, "earlier", "head"})
      .initializer("words", noise({kVocabulary, kWidth}, 1))
      .initializer("places", noise({kPositions, kWidth}, 2))
      .initializer("head", noise({kWidth, kVocabulary}, 3))
      .ints("one", {1})
      .ints("two", {2})
      .node("Gather", {"words", "input_ids"}, {"word"})
      .node("Gather", {"places", "position_ids"}, {"place"})
      .node("Mul", {"word", "place"}, {"x"})
      .node("Unsqueeze", {"x", "one"}, {"fresh"})
      .node("Concat", {"past.key", "fresh"}, {"present.key"}, {{"axis", 2}})
      .node("ReduceSum", {"present.key", "two"}, {"memory"}, {{"keepdims", 0}})
      .node("Add", {"word", "memory"}, {"mixed"})
      .node("Sin", {"mixed"}, {"hidden"})
      .node("MatMul", {"hidden", "head"}, {"logits"})
      .output("logits")
      .output("present.key");
  if (is_hybrid) {
    model.input("past.state", DType::f32, {"batch", 1, kWidth})
        .node("Add", {"past.state", "memory"}, {"present.state"})
        .output("present.state");
  }
  return model.bytes();
}

// By the CPU evaluator, from the whole sequence at once.
std::vector<double> next_logits(const Ids& ids) {
  Ids places(ids.size());
  std::iota(places.begin(), places.end(), 0);
  const auto row = [](const Ids& values) {
    return ir::HostTensor::from_integers(DType::i64, {1, std::ssize(values)}, values);
  };
  const ir::HostTensor all =
      test::evaluate_model(decoder(), {row(ids), row(places), ir::HostTensor(DType::f32, {1, 1, 0, kWidth})})[0];
  std::vector<double> logits;
  for (int64_t i = all.size() - kVocabulary; i < all.size(); ++i) logits.push_back(all.real(i));
  return logits;
}

Ids greedy(Ids ids, size_t count, double penalty = 1) {
  for (size_t i = 0; i < count; ++i) {
    std::vector<double> logits = next_logits(ids);
    for (const int64_t seen : std::set(ids.begin(), ids.end()))
      logits[seen] *= logits[seen] < 0 ? penalty : 1 / penalty;
    ids.push_back(std::ranges::max_element(logits) - logits.begin());
  }
  return {ids.end() - static_cast<std::ptrdiff_t>(count), ids.end()};
}

Ids tokens_of(Generation generation, size_t row = 0) {
  Ids tokens;
  for (Ids step; !(step = generation.next()).empty();) tokens.push_back(step[row]);
  return tokens;
}

Ids joined(Ids a, const Ids& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Ids long_prompt(size_t length) {
  Ids ids;
  while (ids.size() < length) ids.push_back(static_cast<int64_t>(ids.size() * 37 % kVocabulary));
  return ids;
}

std::string error_of(Generation generation) {
  try {
    tokens_of(std::move(generation));
    return "";
  } catch (const Exception& error) {
    return error.what();
  }
}

class Generate : public testing::Test {
 protected:
  const Ids prompt = {3, 141, 59, 26, 53};
  const std::vector<std::byte> model = decoder();
  Device device;
  Session session = Session::from_memory(device, {model});
};

TEST_F(Generate, GreedyTokensAreTheEvaluatorsAndLaterStepsCompileNothing) {
  EXPECT_EQ(tokens_of(session.generate({prompt}, {.max_new_tokens = 3})), greedy(prompt, 3));
  const Stats before = session.stats();
  EXPECT_EQ(tokens_of(session.generate({prompt}, {.max_new_tokens = 24})), greedy(prompt, 24));
  EXPECT_EQ(session.stats().plans, before.plans);
  EXPECT_EQ(tokens_of(session.generate({prompt}, {.max_new_tokens = 12, .repetition_penalty = 3})),
            greedy(prompt, 12, 3));
  EXPECT_EQ(tokens_of(session.generate({prompt}, {.max_new_tokens = 0})), Ids());
}

TEST_F(Generate, EachPromptOfABatchEndsAtItsOwnStopToken) {
  const std::vector<Ids> prompts = {prompt, {7, 8}, {5, 4, 3, 2, 1}};
  const int64_t stop = greedy(prompt, 4).back();
  for (size_t row = 0; row < prompts.size(); ++row) {
    Ids expected = greedy(prompts[row], 7);
    if (const auto found = std::ranges::find(expected, stop); found != expected.end())
      std::fill(found + 1, expected.end(), -1);
    EXPECT_EQ(tokens_of(session.generate(prompts, {.max_new_tokens = 7, .stop_tokens = {stop}}), row), expected);
  }
}

TEST_F(Generate, AConversationGoesOnAndBranches) {
  const int64_t stop = greedy(prompt, 6).back();
  const Generation first = session.generate({prompt}, {.stop_tokens = {stop}});
  const Ids history = joined(prompt, tokens_of(first));
  const std::pair<Ids, size_t> turns[] = {{joined(history, {9, 10}), history.size() - 1},
                                          {joined(history, {11}), history.size() - 1},
                                          {{3, 141, 59, 1, 2}, 3},
                                          {prompt, prompt.size() - 1},
                                          {{4, 141}, 0}};
  for (const auto& [turn, reused] : turns) {
    const Generation later = session.generate({turn}, {.max_new_tokens = 5, .from = &first});
    EXPECT_EQ(tokens_of(later), greedy(turn, 5));
    EXPECT_EQ(later.reused_tokens(), reused);
  }
}

TEST_F(Generate, ARecurrentStateIsReusedOnlyWhole) {
  const std::vector<std::byte> hybrid = decoder(true);
  Session other = Session::from_memory(device, {hybrid});
  const Generation first = other.generate({prompt}, {.max_new_tokens = 4});
  const Ids history = joined(prompt, tokens_of(first));
  for (const auto& [turn, reused] : {std::pair(joined(history, {9}), history.size() - 1), {joined(prompt, {0}), 0}}) {
    const Generation later = other.generate({turn}, {.max_new_tokens = 3, .from = &first});
    EXPECT_EQ(tokens_of(later), greedy(turn, 3));
    EXPECT_EQ(later.reused_tokens(), reused);
  }
  EXPECT_NE(error_of(session.generate({prompt}, {.from = &first})).find("another session"), std::string::npos);
}

TEST_F(Generate, ALongPromptGivesEveryTokenThatFitsTheContext) {
  const Ids ids = long_prompt(kPositions - 4);
  Generation generation = session.generate({ids});
  for (const int64_t token : greedy(ids, 5)) EXPECT_EQ(generation.next(), Ids{token});
  EXPECT_NE(error_of(generation).find("1100 is outside the range"), std::string::npos);
  // Every token's logits would take more.
  EXPECT_LT(session.stats().peak_bytes, 1024 * kVocabulary * sizeof(float));
}

TEST_F(Generate, SampledFrequenciesMatchTheDistribution) {
  constexpr size_t kDraws = 3000;
  const std::vector<double> logits = next_logits({7, 8});
  std::vector<size_t> order(kVocabulary);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t id) { return logits[id]; });
  for (GenerateOptions options : {GenerateOptions{.temperature = 0.6}, GenerateOptions{.top_k = 5},
                                  GenerateOptions{.temperature = 0.5, .top_k = 40, .top_p = 0.7}}) {
    std::vector<double> shares(kVocabulary);
    const auto total = [&] { return std::accumulate(shares.begin(), shares.end(), 0.0); };
    for (const size_t id : std::span(order).first(options.top_k > 0 ? options.top_k : kVocabulary))
      shares[id] = std::exp(logits[id] / options.temperature.value_or(1));
    double left = options.top_p * total();
    for (const size_t id : order) left -= shares[id] = left > 0 ? shares[id] : 0;

    options.seed = 1;
    const Ids drawn = session.generate(std::vector<Ids>(kDraws, {7, 8}), options).next();
    for (int64_t id = 0; id < kVocabulary; ++id) {
      const double expected = kDraws * shares[id] / total();
      EXPECT_NEAR(static_cast<double>(std::ranges::count(drawn, id)), expected,
                  expected == 0 ? 0 : 4 * std::sqrt(expected) + 2)
          << "token " << id << " with top_k " << options.top_k;
    }
  }
}

TEST_F(Generate, ASeedRepeatsItsTokens) {
  const auto sampled = [&](std::optional<uint32_t> seed) {
    return tokens_of(session.generate({prompt}, {.max_new_tokens = 16, .temperature = 1, .seed = seed}));
  };
  EXPECT_EQ(sampled(1), sampled(1));
  EXPECT_NE(sampled(1), sampled(2));
  EXPECT_NE(sampled({}), sampled({}));
}

TEST_F(Generate, GoesOnAfterAnAbort) {
  Generation generation = session.generate({prompt}, {.max_new_tokens = 8});
  const Ids start = generation.next();
  session.abort();
  EXPECT_EQ(error_of(generation), "aborted");
  EXPECT_EQ(joined(start, tokens_of(generation)), greedy(prompt, 8));
}

TEST_F(Generate, RefusesWhatItCannotDo) {
  const std::vector<std::byte> plain =
      test::ModelBuilder().input("x", DType::f32, {1}).node("Neg", {"x"}, {"y"}).output("y").bytes();
  Session no_decoder = Session::from_memory(device, {plain});
  Session small = Session::from_memory(device, {model}, {.memory_budget = 1 << 20});
  const std::pair<Generation, const char*> cases[] = {
      {session.generate({{}}), "a prompt is empty"},
      {session.generate({{-1}}), "a token id cannot be -1"},
      {session.generate({{kVocabulary}}), "150 is outside the range"},
      {session.generate({prompt}, {.temperature = NAN}), "the temperature cannot be"},
      {session.generate({prompt}, {.top_p = 0}), "top-p cannot be 0"},
      {no_decoder.generate({prompt}), "cannot fill the input \"x\""},
      {small.generate(std::vector(200, prompt)), "with its cache, over the memory budget"},
      {Session::from_memory(device, {model}).generate({prompt}), "session is gone"}};
  for (const auto& [generation, phrase] : cases)
    EXPECT_NE(error_of(generation).find(phrase), std::string::npos) << error_of(generation);
}

}  // namespace
}  // namespace weft
