#pragma once

#include "assessor/measuring/rehearsal.h"

// What can be said without a GPU, all of it by dry runs.
namespace weft::assessor {

struct Outcome {
  std::optional<Plan> plan;  // Also for a model that only the budget blocks.
  std::vector<Blocker> blockers;
  bool may_blame_shapes = false;  // Else the model uses what Weft lacks, whatever its shapes.
  std::vector<Hint> hints;
  std::optional<std::string> doubtful_hint;  // The node whose assumed value may be all that is wrong.
  std::vector<std::string> warnings;
};

Task<Outcome> plan(const Subject& subject, Scenario scenario);

// The inputs, such as a shape or an axis, whose values the model reads and nobody gave.
std::vector<std::string> made_up_parameters(const Subject& subject, const Scenario& scenario);

// Corrects the scenario's guesses by what the graph demands of them.
runtime::SolvedSizes solve_guesses(const Subject& subject, const Scenario& scenario);

struct Trial {
  bool fits = false;
  uint64_t total_bytes = 0;  // 0 if the run was refused before its end.
};

// Quicker than `plan`, since it does not ask what is wrong.
Task<Trial> try_within_budget(const Subject& subject, Scenario scenario);

}  // namespace weft::assessor
