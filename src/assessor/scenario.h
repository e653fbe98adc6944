#pragma once

#include <algorithm>

#include "assessor/assess.h"
#include "assessor/decoder.h"
#include "runtime/size_solver.h"

namespace weft::assessor {

// How a model is to be called: once, or as a decoder over a prompt and then token by token.
class Scenario {
 public:
  // For sizes that nobody gave: 1, as the other commands take, or those of a short text, a second of sound or a
  // small colour image. The last guess also doubts the batch, which a trace may have fixed.
  enum class Guess : uint8_t { ones, typical, any_batch };

  // A `configured` size takes the place of a guess.
  Scenario(const onnx::Graph& graph, const Options& options, Guess guess, const runtime::Sizes& configured = {});

  bool generates() const { return generates_; }
  bool has_free_sizes() const {
    return generates_ || std::ranges::any_of(sizes_, [&](const auto& size) { return !fixed_.contains(size.first); });
  }
  // The same model generating, if it is a decoder.
  std::optional<Scenario> as_generation() const;
  // Nothing if the model has no free batch.
  std::optional<Scenario> with_batch(int64_t batch) const;
  Scenario with_context(int64_t context) const;
  // The sizes that may be wrong for the model: those that nobody gave, or that one option gave to several axes.
  runtime::Sizes guesses() const;
  // Whether a cache is among them. An empty one fits whatever its other sizes, so no refusal would correct those.
  bool guesses_cache() const { return guesses_cache_; }
  bool guesses_batch() const {
    return std::ranges::any_of(batch_dims_, [&](const std::string& name) { return assumed_.contains(name); });
  }
  Scenario with_sizes(const runtime::Sizes& sizes) const;

  const std::map<std::string, int64_t>& fixed_dims() const { return fixed_; }
  const Caches& caches() const { return decoder_->caches; }
  int64_t tokens() const { return tokens_; }
  int64_t context() const { return context_; }
  // The cache that the first call is given.
  int64_t first_past() const { return generates_ ? 0 : past_; }
  uint64_t cache_bytes_per_token() const;
  uint64_t state_bytes(const onnx::ValueInfo& input, int64_t past) const;
  // Adds the sizes of the first call.
  void describe(Report& report) const;

  ir::Extents shape_of(const onnx::ValueInfo& input, int64_t tokens, int64_t past) const;
  // A dry run never looks inside a large tensor, so those are then left unwritten.
  runtime::Datum feed(const onnx::ValueInfo& input, int64_t tokens, int64_t past, bool is_dry) const;

 private:
  void choose_lengths();
  void choose_size(const onnx::ValueInfo& input, size_t axis, Guess guess, const runtime::Sizes& configured);
  Decoder::Length length_of(const onnx::ValueInfo& input, size_t axis) const;

  const onnx::Graph* graph_;
  const Options* options_;
  std::optional<Decoder> decoder_;
  bool generates_ = false, guesses_cache_ = false;
  std::map<std::string, int64_t> fixed_;
  std::map<std::string, int64_t> sizes_;  // Of every free axis, a decoder's lengths aside.
  std::set<std::string> assumed_, batch_dims_, token_dims_;
  int64_t tokens_ = 0, past_ = 0, context_ = 0;
};

}  // namespace weft::assessor
