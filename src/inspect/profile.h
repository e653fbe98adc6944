#pragma once

#include "runtime/session.h"

namespace weft::runtime {
class Replay;
}

// Tools that watch a session. The runtime knows them only as an Observer.
namespace weft::inspect {

struct KernelProfile {
  std::string kind;                // "map", "rows", "attention", "matmul_tiled", ...
  std::string result;              // Its type and shape.
  std::vector<std::string> nodes;  // The ONNX nodes behind it.
  double milliseconds = 0;
  double flops = 0;
  uint64_t bytes = 0;  // Of the tensors that it reads and writes.
};

// Runs the model, timing each kernel.
Task<std::vector<KernelProfile>> profile(runtime::Session& session, runtime::Feeds feeds);

// Without its time.
KernelProfile describe_kernel(const runtime::Replay& replay, size_t kernel, const onnx::Model& model);

}  // namespace weft::inspect
