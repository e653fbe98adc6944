// Ranks sentences by how close they are in meaning to a query, with a sentence-embedding model such as MiniLM.
//
//   semantic_search MODEL.onnx VOCAB.txt [QUERY [SENTENCE...]]

#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "wordpiece.h"

namespace {

using Embedding = std::vector<float>;

constexpr size_t kMaxTokens = 256;
constexpr const char* kQuery = "How do I keep my houseplants alive?";
constexpr const char* kSentences[] = {
    "The central bank raised interest rates again on Tuesday.",
    "Water ferns once a week and keep them out of direct sun.",
    "A compiler turns source code into machine instructions.",
    "Our cat sleeps on the windowsill all afternoon.",
    "The night train to Vienna leaves at half past nine.",
};

float dot(const Embedding& a, const Embedding& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F); }

// The mean of the tokens' vectors, scaled to length 1.
Embedding embed(weft::Session& session, const std::vector<int64_t>& tokens) {
  const weft::Shape shape = {1, std::ssize(tokens)};
  const weft::Tensors outputs = session.run({
      {"input_ids", weft::Tensor(shape, tokens)},
      {"attention_mask", weft::Tensor(shape, std::vector<int64_t>(tokens.size(), 1))},
      {"token_type_ids", weft::Tensor(weft::DataType::i64, shape)},
  });
  const std::span<const float> states = outputs.at("last_hidden_state").values<float>();

  Embedding sum(states.size() / tokens.size());
  for (size_t i = 0; i < states.size(); ++i) sum[i % sum.size()] += states[i];
  const float length = std::sqrt(dot(sum, sum));
  for (float& value : sum) value /= length;
  return sum;
}

void search(const char* model, const char* vocabulary, const char* query, std::span<const char* const> sentences) {
  const WordPiece tokenizer(vocabulary);
  const weft::Device device;
  std::printf("Device: %s%s\n", device.name().c_str(),
              device.is_software() ? " (a software renderer, as no GPU was found)" : "");
  weft::Session session(device, model);
  const Embedding wanted = embed(session, tokenizer.encode(query, kMaxTokens));

  const auto start = std::chrono::steady_clock::now();
  std::vector<std::pair<float, const char*>> ranking;
  for (const char* sentence : sentences) {
    ranking.emplace_back(dot(wanted, embed(session, tokenizer.encode(sentence, kMaxTokens))), sentence);
  }
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

  std::ranges::stable_sort(ranking, std::greater(), [](const auto& entry) { return entry.first; });
  std::printf("Query:  %s\n\n", query);
  for (const auto& [similarity, sentence] : ranking) std::printf("  %6.3f  %s\n", similarity, sentence);
  std::printf("\nClosest: %s\n(cosine similarity; %.1f ms a sentence)\n", ranking.front().second,
              elapsed.count() / static_cast<double>(sentences.size()));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: semantic_search MODEL.onnx VOCAB.txt [QUERY [SENTENCE...]]\n", stderr);
    return 2;
  }
  try {
    std::span<const char* const> sentences = kSentences;
    if (argc > 4) sentences = {argv + 4, argv + argc};
    search(argv[1], argv[2], argc > 3 ? argv[3] : kQuery, sentences);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    const auto* failure = dynamic_cast<const weft::Exception*>(&error);
    return failure != nullptr && failure->kind() == weft::Exception::Kind::device ? 3 : 2;
  }
}
