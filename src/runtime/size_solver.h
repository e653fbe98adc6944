#pragma once

#include "runtime/executor.h"

namespace weft::runtime {

// By the names of free dimensions (onnx::dim_name).
using Sizes = std::map<std::string, int64_t>;

struct SolvedSizes {
  Sizes sizes;
  // If the model refuses even these, the dimensions that it asked about just before.
  std::vector<std::string> in_doubt;
};

// Works out dimensions that a model declares free but does not leave so, such as a cache's head size or the channels
// before a convolution. A node that refuses its inputs has just asked about their sizes, and left the questions as
// guards. So this solves for the size that would change an answer, and keeps it if the lowering then gets further.
// The guesses must be above 1, since 1 is no symbol.
SolvedSizes solve_sizes(const onnx::Model& model, Sizes guesses,
                        const std::function<StageValues(const Sizes&)>& arguments_for);

}  // namespace weft::runtime
