#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// The tokeniser of uncased BERT models, cut down to what English needs: it folds the case and accents of Latin-1 only.
class WordPiece {
 public:
  // The file holds one token a line, in the order of their ids.
  explicit WordPiece(const std::string& vocabulary_path);

  // Returns at most `max_tokens` ids, the start and end markers included.
  std::vector<int64_t> encode(std::string_view text, size_t max_tokens) const;

 private:
  std::vector<int64_t> split_word(std::string_view word) const;

  std::unordered_map<std::string, int64_t> ids_;
};
