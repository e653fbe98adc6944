#pragma once

#include "inspect/profile.h"

namespace weft::inspect {

// How the tensors that kernels store compare with the CPU evaluator's.
struct Audit {
  struct Fault {
    uint64_t place;  // Of the kernel, in the profile.
    KernelProfile kernel;
    int64_t wrong_elements, elements;
    ir::Extents first_index;
    std::string got, expected;  // At that index.
  };

  uint64_t right_tensors = 0;
  std::optional<Fault> first_fault;
};

// Runs the model kernel by kernel, up to the first whose result is wrong for the inputs that it really had.
Task<Audit> audit(runtime::Session& session, runtime::Feeds feeds);

}  // namespace weft::inspect
