#pragma once

#include <map>

#include "onnx/wire.h"

// What the suppliers of a skim share, where each round trip to the file is slow.
namespace weft::onnx {

// Names differ in length, so a header may lie this far from a guess.
constexpr uint64_t kHeaderSlack = 256;

// Layers repeat, so the distances between earlier weights tell where the next headers are.
class WeightPattern {
 public:
  explicit WeightPattern(std::span<const Message> weights);

  // Of the longest run of sizes that ends the list and has come before. With none, nothing can be guessed.
  size_t length() const { return length_; }
  // Guesses for the weight that comes `step` after the next: the bytes between it and the one before, and its own.
  uint64_t gap(size_t step) const { return weights_[twin(step)].offset - weights_[twin(step) - 1].end(); }
  uint64_t size(size_t step) const { return weights_[twin(step)].length; }

 private:
  size_t twin(size_t step) const { return weights_.size() - period_ + step % period_; }

  std::span<const Message> weights_;
  size_t period_ = 0, length_ = 0;
};

// The parts of a file that have been fetched, and that the skim has not yet passed.
class Windows {
 public:
  void add(uint64_t offset, std::vector<std::byte> bytes) { by_offset_[offset] = std::move(bytes); }
  // Forgets all before `start`, and gives the rest of a window that holds it. Empty if none does.
  std::vector<std::byte> take(uint64_t start);

 private:
  std::map<uint64_t, std::vector<std::byte>> by_offset_;
};

}  // namespace weft::onnx
