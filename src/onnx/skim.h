#pragma once

#include <functional>

#include "onnx/files.h"
#include "onnx/wire.h"

namespace weft::onnx {

// The bytes that a skim needs next, and what it has learnt about those to come.
struct Wanted {
  uint64_t start = 0, end = 0;
  uint64_t likely_end = 0;             // No weight is expected before this.
  std::span<const Message> weights{};  // Those passed so far.
};

// Gives bytes from `start` on: at least one, and as many more as it sees fit.
using Supply = std::function<Task<std::vector<std::byte>>(const Wanted&)>;

// Reads all of a model file except the bytes of its large tensors. Fails for a file that is cut short or of another
// format.
Task<SparseBytes> skim(uint64_t length, Supply supply);
Task<SparseBytes> skim(Files& files, FileRange model);

}  // namespace weft::onnx
