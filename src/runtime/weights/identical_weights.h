#pragma once

#include "onnx/model.h"

namespace weft::runtime {

// Leaves one of each set of weights that have the same type, shape and bytes. It reads samples of those that might be
// alike, and compares in blocks those whose samples are.
Task<> merge_identical_weights(onnx::Model& model, onnx::Files& files);

}  // namespace weft::runtime
