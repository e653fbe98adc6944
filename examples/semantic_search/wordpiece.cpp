#include "wordpiece.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <fstream>
#include <stdexcept>

namespace {

constexpr size_t kMaxWordBytes = 100;

// The plain letter for each of U+00C0 to U+00FF, or a space where there is none.
constexpr std::string_view kLatin1Letters = "aaaaaa ceeeeiiii nooooo  uuuuy  aaaaaa ceeeeiiii nooooo  uuuuy y";

// Takes one UTF-8 character off the front of `text`, and folds it.
std::string take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const std::string character(text.substr(0, std::max(1, std::countl_one(first))));
  text.remove_prefix(character.size());
  if (first < 0x80) return {static_cast<char>(std::tolower(first))};
  const char plain = first == 0xC3 && character.size() == 2 ? kLatin1Letters[character[1] & 0x3F] : ' ';
  return plain == ' ' ? character : std::string{plain};
}

// Characters of three or more bytes are mostly punctuation and ideographs, which are words by themselves.
bool stands_alone(const std::string& character) {
  return character.size() >= 3 || std::ispunct(static_cast<unsigned char>(character.front())) != 0;
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words(1);
  while (!text.empty()) {
    const std::string character = take_character(text);
    if (std::isspace(static_cast<unsigned char>(character.front())) != 0) {
      words.emplace_back();
    } else if (stands_alone(character)) {
      words.push_back(character);
      words.emplace_back();
    } else {
      words.back() += character;
    }
  }
  std::erase(words, "");
  return words;
}

}  // namespace

WordPiece::WordPiece(const std::string& vocabulary_path) {
  std::ifstream file(vocabulary_path);
  std::string token;
  for (int64_t id = 0; std::getline(file, token); ++id) ids_[token] = id;
  if (!ids_.contains("[UNK]") || !ids_.contains("[CLS]") || !ids_.contains("[SEP]")) {
    throw std::runtime_error(vocabulary_path + " is not a BERT vocabulary");
  }
}

std::vector<int64_t> WordPiece::encode(std::string_view text, size_t max_tokens) const {
  std::vector<int64_t> tokens = {ids_.at("[CLS]")};
  for (const std::string& word : split_words(text)) {
    for (const int64_t piece : split_word(word)) tokens.push_back(piece);
  }
  tokens.resize(std::min(tokens.size(), max_tokens - 1));
  tokens.push_back(ids_.at("[SEP]"));
  return tokens;
}

// Takes the longest known piece again and again. A word that cannot be covered is unknown as a whole.
std::vector<int64_t> WordPiece::split_word(std::string_view word) const {
  if (word.size() > kMaxWordBytes) return {ids_.at("[UNK]")};
  std::vector<int64_t> pieces;
  for (size_t length = word.size(); !word.empty();) {
    const auto found = ids_.find((pieces.empty() ? "" : "##") + std::string(word.substr(0, length)));
    if (found != ids_.end()) {
      pieces.push_back(found->second);
      word.remove_prefix(length);
      length = word.size();
    } else if (--length == 0) {
      return {ids_.at("[UNK]")};
    }
  }
  return pieces;
}
