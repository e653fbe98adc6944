#pragma once

#include "onnx/files.h"
#include "onnx/model.h"
#include "ops/lowering/index_checks.h"

namespace weft::runtime {

// Reads the bounds of the weights that may be indices, such as a table of relative positions, so that no run has to
// check them. Without `files` the weights are made up, and count as zeros.
Task<ops::WeightIntervals> read_weight_intervals(const onnx::Model& model, onnx::Files* files);

}  // namespace weft::runtime
