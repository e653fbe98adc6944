#pragma once

#include <set>

#include "onnx/model.h"

namespace weft::assessor {

inline bool is_mask(const onnx::ValueInfo& input) { return input.name.find("mask") != std::string::npos; }

// What the inputs of a model that generates tokens stand for. Exporters agree on their names, and on little else.
struct Decoder {
  enum class Length : uint8_t { none, tokens, past, total };

  // Nothing unless an output extends an input that has a free length.
  static std::optional<Decoder> recognise(const onnx::Graph& graph);
  // Which length a free axis of an input has.
  Length length_of(const onnx::ValueInfo& input, size_t axis) const;

  std::map<std::string, std::string> caches;  // The output to feed back, for each such input.
  std::map<std::string, int64_t> windows;     // The entries that a sliding cache needs, for each such input.
  std::map<std::string, Length> named_lengths;
};

}  // namespace weft::assessor
