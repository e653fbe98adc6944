#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/session.h"

namespace weft::assessor {

// A reason why a model will not run.
struct Blocker {
  std::string node, op;  // Empty if no single node is at fault.
  std::string message;
  std::string file{};  // In a repository.
};

// A value that the weights decide, and that was therefore supplied.
struct Hint {
  std::string node, op;
  std::string meaning;  // "length", "count", "factor", "condition" or "iterations".
  int64_t value = 0;
  bool is_given = false;
};

struct Timing {
  double milliseconds = 0;
  // From one timing of each distinct kernel, or of part of it. Otherwise whole runs were timed.
  bool is_extrapolated = false;
};

// What a dry run of the real runtime allocates and dispatches.
struct Plan {
  runtime::Stats stats;
  // The most held at once in all buffers. Unlike the peak in `stats`, it covers results left on the GPU.
  uint64_t total_bytes = 0;
  std::vector<uint64_t> buffers;  // Their sizes at that moment.
};

// A decoder that reads a prompt, then adds a token at a time until its context is full.
struct Generation {
  int64_t tokens = 0, context = 0;
  uint64_t cache_bytes_per_token = 0;
  uint64_t total_bytes = 0;
  std::optional<Timing> first_token, next_token;
};

// The most of a size that fits the memory budget.
struct Largest {
  std::string what;  // "context" or "batch".
  int64_t size = 0;
  bool is_lower_bound = false;  // The search ended before the memory did.
};

struct Traffic {
  uint64_t bytes = 0, requests = 0, round_trips = 0;
};

struct Report {
  std::string model, device;
  std::vector<Blocker> blockers;
  uint64_t download_bytes = 0, memory_budget = 0;
  Traffic traffic;

  std::map<std::string, int64_t> dims;
  std::vector<std::string> assumed_dims;
  // If there are any, the blockers may be due to their sizes alone, which could not be worked out.
  std::vector<std::string> needed_dims;
  // Likewise for inputs whose made-up values decide shapes.
  std::vector<std::string> needed_inputs;
  // And for nodes at which the weights decide a value, and none was given.
  std::vector<std::string> needed_hints;
  std::vector<Hint> hints;
  std::vector<std::string> notes;

  std::optional<Plan> plan;
  std::optional<Generation> generation;
  std::optional<Largest> largest;
  std::optional<Timing> load, first_run, steady_run;

  // Of a repository: the type, as transformers.js names it, and the files that a pipeline loads in that type.
  std::string dtype;
  std::vector<std::string> files;

  std::vector<std::byte> weightless_copy;  // If it was asked for.

  bool runs() const { return blockers.empty(); }
  std::string title() const { return dtype.empty() ? model : model + " in " + dtype; }
};

enum class Basis : uint8_t { computed, measured, extrapolated };

struct Figure {
  std::string key;  // As in the JSON.
  double value;
  Basis basis;
};

std::vector<Figure> figures_of(const Report& report);
// The answer in one sentence.
std::string verdict(const Report& report);
// Of variants of one model, the one to download first.
void rank(std::vector<Report>& reports);
// For reports in the order of their rank.
std::string verdict(const std::vector<Report>& reports);
// The first report, and the list of all if there are several. docs/assess.md describes the keys.
std::string to_json(const std::vector<Report>& reports);

// "1.25 ms", "3.1 s".
std::string format_time(double milliseconds);

}  // namespace weft::assessor
