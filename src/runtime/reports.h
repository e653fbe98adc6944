#pragma once

#include "runtime/replay.h"

// What `profile` and `inspect` say about a stage that has run.
namespace weft::runtime {

// `milliseconds` holds a time for each dispatch, or nothing.
std::vector<KernelProfile> profile_of(const Replay& replay, const std::vector<double>& milliseconds,
                                      const onnx::Model& model);
std::string listing_of(const Replay& replay, Listing listing, const onnx::Model& model);

}  // namespace weft::runtime
