#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/algebra/expr.h"

namespace weft::kernels {

struct Job;
struct Tier;

// How to compute one group: a tier, and values for its parameters. No choice affects results, beyond the order of sums.
struct Schedule {
  std::vector<std::pair<std::string_view, int64_t>> parameters{};  // Handwritten code has them as constants.
  double microseconds = 0;                                         // An estimate, to compare candidates by.
  const Tier* tier = nullptr;                                      // Set by `candidates_for`.

  int64_t operator[](std::string_view name) const;
};
using Schedules = std::vector<Schedule>;

// A family of kernels. Each has a file of its own, and a row in tiers.inc.
struct Tier {
  const char* name;
  // None, if the tier cannot compute the group on this device.
  Schedules (*candidates)(const Job&);
  void (*emit)(const Job&, const Schedule&);
  // Whether it beats the tiers after it wherever it applies, so that `choose_schedule` need not ask them.
  bool is_specialized = false;
};

// For a tier without parameters.
inline Schedules one_if(bool applies) { return Schedules(applies ? 1 : 0); }

// Quickest first, by their estimates. Without `asks_all`, only those that `choose_schedule` would consider.
Schedules candidates_for(const Job& job, bool asks_all = true);
Schedule choose_schedule(const Job& job);

// Names a product's kind and sizes, for the tuner's results. Symbolic sizes count by their powers of two.
uint64_t tuning_key(const Job& job);

// "matmul_tiled TILE_ROWS=64 ...".
std::string describe(const Schedule& schedule);

// The size in this call. The plan then prefers the symbols behind it to stay in the same one of three classes. So
// all the layers of a model change class together, and a model has few variants.
int64_t size_class_of(const ir::Dim& size);

// The least power of two that is at least `wanted`, but within the bounds.
int64_t power_of_two_within(int64_t wanted, int64_t least, int64_t most);

}  // namespace weft::kernels
