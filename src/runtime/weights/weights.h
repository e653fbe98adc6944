#pragma once

#include "onnx/weight_files.h"
#include "passes/rewrite/weight_layouts.h"
#include "runtime/memory/resources.h"

namespace weft::runtime {

// A session's weights on the GPU. Each is streamed from its file when a variant first needs it, or by `load_rest`.
class Weights {
 public:
  Weights(const onnx::Model& model, std::shared_ptr<onnx::Files> files, Resources& resources,
          const SessionOptions& options);

  passes::WeightLayouts& layouts() { return layouts_; }
  // The bytes that `load` would allocate.
  uint64_t missing_bytes(const kernels::Program& program) const;
  // The most that it would hold besides, for a moment.
  uint64_t staging_bytes(const kernels::Program& program) const;
  // Starts compiling the kernels that `load` will pack weights with. If they come before the program's own, it can load
  // while those compile.
  void prepare_packing(const kernels::Program& program);
  // Tells the files that the weights are all that is left to read.
  Task<> release_other_bytes();
  Task<> load(const kernels::Program& program, AbortFlag abort);
  // Streams those that no variant has needed yet, and lets go of the files. They wait on the GPU as they were in the
  // file, since the first variant that reads one decides its layout.
  Task<> load_rest(AbortFlag abort);
  const Segments& segments(uint32_t slot) const { return loaded_.at(slot); }

 private:
  struct Packer;
  using Packers = std::map<uint32_t, std::shared_ptr<const Packer>>;  // By slot.
  using BySlot = std::unordered_map<uint32_t, Segments>;

  std::vector<const kernels::Storage*> missing(const kernels::Program& program) const;
  bool is_waiting(uint32_t slot) const;
  Task<> load_stored(const kernels::Program& program, AbortFlag abort);
  Task<> load_from_files(const kernels::Program& program, AbortFlag abort);
  Task<> lay_out_waiting(const kernels::Program& program, AbortFlag abort);
  Task<> foresee(std::vector<uint32_t> slots);
  Task<std::vector<onnx::FileRange>> locate(uint32_t slot);
  Task<> upload(uint32_t slot, const Segments& place, AbortFlag abort);
  // To a place of its own.
  Task<Segments> upload(uint32_t slot, Purpose purpose, AbortFlag abort);
  void pack(const Packer& packer, const BySlot& members, const Segments& packed);

  const onnx::Model& model_;
  std::shared_ptr<onnx::Files> files_;
  onnx::WeightFiles located_;
  Resources& resources_;
  const SessionOptions& options_;
  passes::WeightLayouts layouts_;
  Packers packers_;
  BySlot loaded_, waiting_;
  uint64_t total_bytes_ = 0, loaded_bytes_ = 0, uploaded_bytes_ = 0;
};

}  // namespace weft::runtime
