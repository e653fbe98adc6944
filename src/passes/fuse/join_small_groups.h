#pragma once

#include "ir/target.h"
#include "passes/group.h"

namespace weft::passes {

// The invocations of a sequence's workgroup.
constexpr int64_t kSequenceThreads = 256;

// Joins groups that each take less time than their dispatch.
// - Products of one norm, such as a router and a shared expert, become the parts of the largest.
// - Neighbours that one workgroup can compute, such as the steps of a mixture's router, become a sequence.
// - Neighbouring maps that do not read each other, such as a short convolution and its next state, become one map's
// outputs.
Groups join_small_groups(Groups groups, const Nodes& roots, const Limits& limits);

}  // namespace weft::passes
