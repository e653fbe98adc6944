#pragma once

#include "assessor/measuring/rehearsal.h"

namespace weft::assessor {

// The longest context of a decoder or else the largest batch, within the memory budget and the device's limits.
Task<std::optional<Largest>> find_largest(const Subject& subject, Scenario scenario);

}  // namespace weft::assessor
