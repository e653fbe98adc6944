#pragma once

#include "runtime/executor.h"
#include "runtime/tuning/background.h"

namespace weft::runtime {

// All that a session keeps on the GPU, and the frame around each of its runs.
struct Runner {
  struct Call {
    const ops::Stage* entry;
    StageValues arguments;
    std::vector<Destination> destinations;
    AbortFlag abort;
    const Observer* observer = nullptr;
    OuterAllocator allocate_outer = nullptr;
    // More work of the same run, which may change the results.
    std::function<Task<>(Executor&, StageValues& results)> sequel{};
  };

  Runner(const onnx::Model& model, std::shared_ptr<Device> device, std::shared_ptr<onnx::Files> files,
         const SessionOptions& options)
      : resources(std::move(device)),
        weights(model, std::move(files), resources, options),
        variants(model, resources, weights, options),
        backlog(resources.device()) {}

  Task<StageValues> run(Call call);

  Resources resources;
  Weights weights;
  VariantCache variants;
  Backlog backlog;
  Background background{variants, resources, weights};
};

}  // namespace weft::runtime
