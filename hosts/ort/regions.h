#pragma once

#include "ort/model_writer.h"

namespace weft::ort {

// The nodes that Weft can run, in a few sets of which none both feeds and follows a node outside it.
std::vector<std::vector<Ort::ConstNode>> find_regions(Ort::ConstGraph graph);

}  // namespace weft::ort
