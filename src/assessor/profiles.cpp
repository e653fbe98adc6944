#include "assessor/profiles.h"

namespace weft::assessor {
namespace {

struct Row {
  const char *name, *description;
  ir::Limits limits;
  bool shader_f16;
  uint64_t memory;
};

// docs/assess.md names the source of each figure.
constexpr Row kProfiles[] = {
    {"default", "WebGPU's default limits", {}, false, 0},
    {"phone", "a phone", {256U << 20U, 256U << 20U, 44, 32U << 10U, 1024, 65535}, true, 1'500'000'000},
    {"old-desktop",
     "an older desktop GPU",
     {2ULL << 30U, (2ULL << 30U) - 4, 8, 32U << 10U, 1024, 65535},
     false,
     2ULL << 30U},
};

}  // namespace

Profile profile_named(std::string_view name) {
  for (const Row& row : kProfiles) {
    if (name != row.name) continue;
    return Profile{
        {.name = row.description,
         .target = {.limits = row.limits, .shader_f16 = row.shader_f16, .model = ir::DeviceModel::of_vendor("")}},
        row.memory};
  }
  fail(ErrorKind::bad_input, "there is no profile {}; the profiles are {}", quote(name),
       join(kProfiles, ", ", [](const Row& row) { return std::string(row.name); }));
}

}  // namespace weft::assessor
