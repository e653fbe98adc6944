#pragma once

#include "assessor/rehearsal.h"

// What can be said without a GPU, all of it by dry runs.
namespace weft::assessor {

struct Outcome {
  std::optional<Plan> plan;  // Also for a model that only the budget blocks.
  std::vector<Blocker> blockers;
  bool may_blame_shapes = false;  // Else the model uses what Weft lacks, whatever its shapes.
  std::vector<Hint> hints;
  std::vector<std::string> warnings;
};

Task<Outcome> plan(const Subject& subject, Scenario scenario);
// The longest context of a decoder or else the largest batch, within the memory budget and the device's limits.
Task<std::optional<Largest>> find_largest(const Subject& subject, Scenario scenario);

}  // namespace weft::assessor
