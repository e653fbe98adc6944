#pragma once

namespace weft::plan {

struct Work {
  double flops = 0;
  // The arithmetic that would take as long. It is more for kernels that mostly move memory, or that use few cores.
  double cost = 0;
};

// The submission limit is the most that one submission may cost. The largest gains nothing by growing, even on the
// fastest GPUs.
constexpr double kLargestSubmission = 1e11;
// A weak phone needs about half a second for the first.
constexpr int kFirstHalvings = 4;
constexpr double kFirstSubmissionCost = kLargestSubmission / (1 << kFirstHalvings);

}  // namespace weft::plan
