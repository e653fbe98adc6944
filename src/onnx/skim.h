#pragma once

#include "onnx/files.h"
#include "onnx/wire.h"

namespace weft::onnx {

// Reads all of a model file except the bytes of its large tensors. Fails for a file that is cut short or of another
// format.
Task<SparseBytes> skim(Files& files, FileRange model);

}  // namespace weft::onnx
