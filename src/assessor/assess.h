#pragma once

#include "assessor/measuring/caller.h"
#include "assessor/profiles.h"
#include "assessor/reading/range_reader.h"
#include "assessor/report.h"
#include "runtime/device/pipeline_keeper.h"

namespace weft::assessor {

// The key of `Options::hints` that stands for every length not named.
constexpr const char* kEveryLength = "*";

struct Options {
  // Fixes free dimensions by name, as a session would.
  std::map<std::string, int64_t> dims;
  // Sizes by their role, which stay free for the compiler. 0 means not given.
  int64_t batch = 0, tokens = 0, context = 0, image_size = 0;
  // For inputs whose values decide shapes. The others are generated.
  std::map<std::string, ir::HostTensor> inputs;
  // Values that the weights would decide, by the node that needs them.
  std::map<std::string, int64_t> hints;
  uint64_t memory_budget = 0;
  bool fuse = true, f16_products = false;
  bool keeps_copy = false;

  // For running kernels, shared by all the models. Compiling and allocating come on top.
  double seconds = 3;
  // What a software device can take from the machine. 0 means unknown.
  uint64_t free_host_memory = 0;
  // Asked often. Once it is true, the work fails with ErrorKind::aborted.
  std::function<bool()> should_stop;
  // For a host whose API adds to the cost of a run. Where it gives null, the core's own runs are timed.
  MakeCaller make_caller;
};

// Says whether, in how much memory and how fast each model would run, without reading its weights. `device` is null to
// plan for `profile` alone. The reports come in the order of their rank.
Task<std::vector<Report>> assess(std::vector<std::shared_ptr<RangeReader>> models, Profile profile,
                                 std::shared_ptr<runtime::PipelineKeeper> device, Options options);

}  // namespace weft::assessor
