#pragma once

#include <map>

#include "onnx/files.h"
#include "onnx/model.h"

namespace weft::runtime {

inline uint64_t size_of(const onnx::Weight& weight) {
  return ir::byte_size(weight.dtype, ir::element_count(weight.shape));
}

// The weights that hold its bytes in the files.
inline std::span<const onnx::Weight> stored_parts(const onnx::Weight& weight) {
  return weight.layers.empty() ? std::span(&weight, 1) : weight.layers;
}

// Finds weights in their files, each of which it opens once.
class WeightFiles {
 public:
  // Fails if the file is too short.
  Task<onnx::FileRange> locate(const onnx::Weight& weight, onnx::Files& files);

 private:
  std::map<std::string, onnx::FileRange> opened_;
};

}  // namespace weft::runtime
