#pragma once

#include "assessor/measuring/rehearsal.h"

namespace weft::assessor {

struct Measurement {
  Timing load, first_run;
  Timing steady_run;  // For a decoder, of the prompt.
  std::optional<Timing> next_token;
};

// Runs the real kernels on made-up weights, for about `milliseconds` at most.
Task<Measurement> measure(const Subject& subject, Scenario scenario, std::shared_ptr<runtime::PipelineKeeper> device,
                          double milliseconds);

}  // namespace weft::assessor
