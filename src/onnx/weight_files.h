#pragma once

#include <map>

#include "onnx/files.h"
#include "onnx/tensors.h"

namespace weft::onnx {

// The weights that hold its bytes in the files.
inline std::span<const Weight> stored_parts(const Weight& weight) {
  return weight.layers.empty() ? std::span(&weight, 1) : weight.layers;
}

// Finds weights in their files, each of which it opens once.
class WeightFiles {
 public:
  // Fails if the file is too short.
  Task<FileRange> locate(const Weight& weight, Files& files);
  // Locates weights that will be read next, in this order, and tells the files so.
  Task<std::vector<FileRange>> foresee(std::vector<const Weight*> weights, Files& files, Urgency urgency);

 private:
  std::map<std::string, FileRange> opened_;
};

}  // namespace weft::onnx
