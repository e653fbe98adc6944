#pragma once

#include <list>

#include "runtime/replay.h"

namespace weft::runtime {

// The compiled variants of a session's stages, and the arenas that they share.
class VariantCache {
 public:
  VariantCache(const onnx::Model& model, Resources& resources, Weights& weights, const SessionOptions& options)
      : model_(model), resources_(resources), weights_(weights), options_(options) {}

  // A variant that is ready to run these arguments. In the steady state this only checks guards.
  Task<std::shared_ptr<Replay>> prepare(const ops::Stage& stage, const ops::Arguments& arguments, AbortFlag abort);
  // Compiles for made-up arguments and loads the weights, unless the stage turns out to depend on their values.
  Task<> warm_up(const ops::Stage& stage, const ops::Arguments& arguments, AbortFlag abort);
  // Drops everything that a device error may have left invalid.
  void clear();

 private:
  using Replays = std::list<std::shared_ptr<Replay>>;  // Most recently used first.

  ops::LoweredStage lower(const ops::Stage& stage, const ops::Arguments& arguments);
  void add(Replays& replays, ops::LoweredStage lowered);
  void draw(const ops::Stage& stage, std::span<int64_t> symbols);
  uint64_t arena_growth(const plan::MemoryLayout& layout) const;
  void grow_arenas(const plan::MemoryLayout& layout);

  const onnx::Model& model_;
  Resources& resources_;
  Weights& weights_;
  const SessionOptions& options_;
  Buffers arenas_;
  std::map<ops::Stage, Replays> stages_;
  std::map<ops::Stage, uint64_t> draw_counts_;
  std::optional<uint64_t> entropy_;
  std::set<std::string> warnings_;
};

}  // namespace weft::runtime
