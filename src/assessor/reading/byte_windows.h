#pragma once

#include "assessor/reading/range_reader.h"
#include "assessor/report.h"
#include "onnx/skim.h"

namespace weft::assessor {

constexpr uint64_t kFirstWindow = 256 << 10;

// What to ask for in the next round trip: the bytes wanted, those likely to be wanted next, and guesses at later
// headers. Too short a window costs a round trip, and too long a one wastes bytes. The aim is to read under 3% of the
// file, with about one request for each weight.
std::vector<Range> choose_windows(const onnx::Wanted& wanted, uint64_t file_size, const Traffic& so_far);

}  // namespace weft::assessor
